//! ELF files that need more than their platform tag says, or that change the process which loads them.

use regex::regex;

use super::binary::Binary;
use super::links::is_opaque;
use super::report::{Fault, Report};
use crate::binary::Instructions;
use crate::bundle::{name, system};
use crate::platform::Libc;

pub(super) const FLOATS: Fault = Fault {
    message: "importing the wheel changes floating-point results in the whole process",
    cure: "take the option off the link command; in CMake, give it to target_compile_options only",
};
const STACK: Fault = Fault {
    message: "some libraries ask for an executable stack, so glibc 2.41 and later refuse to load them",
    cure: "link with -Wl,-z,noexecstack, or run `patchelf --clear-execstack` on a library that you do not build",
};
const PROCESSOR: Fault = Fault {
    message: "some code needs a recent processor without checking for one, and crashes on others",
    cure: "compile it without -march=native, -mavx2 and the like, or choose the fast code at run time",
};

/// Other ways than `cpuid` to learn what the processor has.
const PROBES: [&str; 4] =
    ["__cpu_model", "__cpu_indicator_init", "__x86_get_cpu_features", "__x86_get_cpu_feature_leaf"];

pub fn check(binaries: &[&Binary], report: &mut Report) {
    // A compiler's runtime library checks the processor only for its own code.
    let mut own = binaries.iter().filter(|binary| !system::is_compiler_runtime(name::base(&binary.path)));
    let any_checks = own.any(|binary| {
        checks_processor(binary)
            || binary.library.needed.iter().any(|needed| is_opaque(needed, binary, binaries))
    });
    // A file of such a name is one of several builds, of which the package chooses one.
    let variant = regex!(r"(?i)avx|fma|haswell|skylake|icelake|zen\d|x86.64.v[34]");
    for binary in binaries {
        let Binary { path, code, library, .. } = binary;
        if !binary.is_program() {
            if library.has_executable_stack && library.libc() != Some(Libc::Musl) {
                report.warn(STACK, path.clone());
            }
            for options in &code.float_options {
                report.warn(FLOATS, format!("{path} was linked with {options}"));
            }
        }
        let Instructions { sse, avx, avx512, invalid, .. } = code.instructions;
        // Data between functions reads as AVX now and then, and as no instruction far more often.
        let has_avx = avx > invalid && !checks_processor(binary) && !variant.is_match(path);
        // Nothing can stand between an import and a module that is all AVX.
        if has_avx && (!any_checks || (binary.has_initialiser && avx > sse)) {
            let set = if avx512 > invalid { "AVX-512" } else { "AVX" };
            report.warn(PROCESSOR, format!("{path} has {set} instructions"));
        } else if code.records_native {
            report.warn(PROCESSOR, format!("{path} was compiled with -march=native"));
        }
    }
}

fn checks_processor(binary: &Binary) -> bool {
    binary.code.instructions.may_ask_processor
        || binary.library.imports.iter().any(|import| PROBES.contains(&import.name.as_str()))
}
