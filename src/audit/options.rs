//! Compilers' options that tie code to the machine that builds it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::portability::FLOATS;
use super::report::{Fault, Report};
use crate::system::limits::TEXT_FILE;

const NATIVE: Fault = Fault {
    message: "the code is compiled for this machine's own processor or GPU (`native`), and may crash on others",
    cure: "remove the option, or name the oldest processor to support, such as -march=x86-64-v2; \
        many projects have a CMake option for this, which `build.define` can set",
};

/// What compilers read by themselves, or build scripts pass on to them.
const VARIABLES: &str = "CFLAGS CXXFLAGS CPPFLAGS FFLAGS FCFLAGS CUDAFLAGS HIPFLAGS NVCCFLAGS NVCC_PREPEND_FLAGS \
    NVCC_APPEND_FLAGS HIPCC_COMPILE_FLAGS_APPEND CCC_OVERRIDE_OPTIONS CL _CL_";

/// How deep response files are followed, since one may name itself.
const DEEPEST: u32 = 8;

/// An option that chooses the processor, in GCC's, Clang's, rustc's, NVIDIA's, AMD's or Intel's spelling. It may stand
/// inside another, as in `-Xcompiler=-O3,-march=native`.
static TARGET: LazyLock<Regex> = LazyLock::new(|| {
    let processor = "--?march|--?mcpu|-target-cpu|(?:-C ?|--codegen[= ])target[-_]cpu|-tp";
    let gpu = "-arch|--gpu-architecture|--offload-arch|--amdgpu-target|--cuda-gpu-arch";
    let option =
        format!(r"(?:(?<last>{processor})|{gpu})[= ](?<value>[\w-]+)|(?<host>(?:-x|[-/]Qx)(?i:host))\b");
    Regex::new(&format!(r#"(?:^|[\s,;:="'`+])(?<option>{option})"#)).expect("a valid pattern")
});

/// Reports `place` if the text has such an option, and no later one overrides it.
pub fn check_text(text: &str, place: &str, report: &mut Report) {
    // Nearly all of a large project's thousands of commands end here.
    if !["native", "host", "Host", "HOST"].iter().any(|word| text.contains(word)) {
        return;
    }
    let mut chosen = BTreeMap::new();
    for found in TARGET.captures_iter(text) {
        let option = found.name("option").map_or("", |option| option.as_str());
        let is_native = found.name("value").is_none_or(|value| ["native", "host"].contains(&value.as_str()));
        // A compiler takes one processor, and any number of GPUs.
        let kind =
            found.name("last").map_or(option, |name| name.as_str().trim_start_matches(['-', 'C', ' ']));
        chosen.insert(kind, is_native.then_some(option));
    }
    for option in chosen.into_values().flatten() {
        report.warn(NATIVE, format!("{option} for {place}"));
    }
}

/// Checks the words of a compile or a link that runs in `folder`.
pub fn check_command(words: &[String], folder: &Path, place: &str, report: &mut Report) {
    let mut words = expand(words, folder, DEEPEST);
    // A macro may quote the options of some other build.
    words.retain(|word| !word.starts_with("-D"));
    check_text(&words.join(" "), place, report);
}

/// Looks for floating-point options in a DLL's link. An ELF file shows them itself, and a DLL does not.
pub fn check_library_link(words: &[String], folder: &Path, place: &str, report: &mut Report) {
    let words = expand(words, folder, DEEPEST);
    if words.iter().any(|word| word == "-mno-daz-ftz") {
        return;
    }
    let options = ["-ffast-math", "-Ofast", "-funsafe-math-optimizations", "-mdaz-ftz", "-mpc32", "-mpc64"];
    for option in words.iter().filter(|word| options.contains(&word.as_str())) {
        report.warn(FLOATS, format!("{place} was linked with {option}"));
    }
}

/// Whether it holds compilers' options, as do cc-rs' `TARGET_CFLAGS` and `CFLAGS_x86_64_unknown_linux_gnu`.
pub fn is_read_by_compilers(variable: &str) -> bool {
    let bare = variable.trim_start_matches("TARGET_").trim_start_matches("HOST_");
    let is_for_target = |rest: &str| rest.starts_with('_') && rest.contains(char::is_lowercase);
    let mut rests = VARIABLES.split_whitespace().filter_map(|known| bare.strip_prefix(known));
    rests.any(|rest| rest.is_empty() || is_for_target(rest))
}

/// The words, with each response file replaced by its own.
fn expand(words: &[String], folder: &Path, depth: u32) -> Vec<String> {
    if depth == 0 {
        return words.to_vec();
    }
    let mut expanded = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let follows_option =
            index > 0 && ["--options-file", "-optf", "--config"].contains(&&*words[index - 1]);
        let named = ["@", "--options-file=", "--config="].iter().find_map(|start| word.strip_prefix(start));
        let file = named.or(follows_option.then_some(word));
        match file.and_then(|name| shlex::split(&TEXT_FILE.read_text(&folder.join(name)).ok()?)) {
            Some(inner) => expanded.extend(expand(&inner, folder, depth - 1)),
            None => expanded.push(word.clone()),
        }
    }
    expanded
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(command: &str) -> String {
        let mut report = Report::default();
        check_command(&shlex::split(command).unwrap(), Path::new(""), "a.c", &mut report);
        Vec::from_iter(report.warnings().flat_map(|warning| warning.details)).join("; ")
    }

    #[test]
    fn each_compilers_spelling_is_known() {
        for (command, option) in [
            ("gcc -O2 -march=native -c a.c", "-march=native"),
            ("gcc -march=x86-64 -march=native", "-march=native"),
            ("gfortran -mcpu=native+sve", "-mcpu=native"),
            ("icx -xHost", "-xHost"),
            ("icx-cl /QxHOST", "/QxHOST"),
            ("clang-cl /clang:-march=native", "-march=native"),
            ("nvcc -Xcompiler=-O3,-march=native", "-march=native"),
            ("nvcc -Xcompiler '-fPIC -march=native'", "-march=native"),
            ("nvcc -arch native -arch=sm_80", "-arch native"),
            ("nvcc --gpu-architecture=native", "--gpu-architecture=native"),
            ("hipcc -Xarch_host -march=native", "-march=native"),
            ("hipcc --offload-arch=native --offload-arch=gfx90a", "--offload-arch=native"),
            ("nvc++ -tp=host", "-tp=host"),
            ("rustc -C target-cpu=native", "-C target-cpu=native"),
            ("rustc -Ctarget-cpu=native", "-Ctarget-cpu=native"),
        ] {
            assert_eq!(found(command), format!("{option} for a.c"));
        }
    }

    #[test]
    fn other_options_raise_no_alarm() {
        for command in [
            "gcc -mtune=native -mavx2 -march=haswell",
            "gcc -march=native -march=x86-64-v2",
            "gcc '-DBUILT_WITH=\"-O2 -march=native\"' -I/src/x-march=native native.c",
            "rustc -Ctarget-cpu=native -C target-cpu=x86-64 -L native=/lib",
            "clang -arch arm64 -xhostile",
        ] {
            assert_eq!(found(command), "", "{command}");
        }
    }
}
