//! The system in a Linux module's name, such as `arm-linux-gnueabihf`. CPython passes over a module with another.

use std::collections::BTreeMap;

use regex::regex;

use super::binary::Binary;
use super::report::{Fault, Report};
use crate::platform::{Libc, Os, Platform};

const OTHER_SYSTEM: Fault = Fault {
    message: "some modules are named for another system, so Python will not find them",
    cure: "build with the target's own Python, and take the suffix from its sysconfig's EXT_SUFFIX",
};
const EARLY_MUSL: Fault = Fault {
    message: "before 3.11, only Alpine's own CPython finds a module with `musl` in its name",
    cure: "build with a Python that is not Alpine's package; its suffix has `gnu`, which Alpine's finds too",
};

/// The first CPython 3.N that names musl in its suffix.
const FIRST_WITH_MUSL: u32 = 11;

/// `binaries` are all that the wheel has for one processor, and `musl` says which C library it is for.
pub fn check_suffixes(binaries: &[&Binary], musl: bool, report: &mut Report) {
    let pattern = regex!(r"^(?<stem>.*\.cpython-3(?<minor>\d+)[a-z]*)-(?<system>\w+-linux-\w+)\.so$");
    // A wheel may hold a module once for each system.
    let mut systems = BTreeMap::<_, Vec<&str>>::new();
    for binary in binaries.iter().filter(|binary| binary.os == Os::Linux && binary.has_initialiser) {
        let Some(found) = pattern.captures(&binary.path) else { continue };
        let (_, [stem, minor, system]) = found.extract();
        let minor = minor.parse().unwrap_or(u32::MAX);
        systems.entry((stem, minor, &binary.library.architecture)).or_default().push(system);
    }
    for ((stem, minor, arch), systems) in systems {
        let names_musl = musl && minor >= FIRST_WITH_MUSL;
        let Some(wanted) = system_name(arch, names_musl) else { continue };
        if systems.contains(&&*wanted) {
            continue;
        }
        let evidence = format!("{stem}-{}.so should end in -{wanted}.so", systems[0]);
        if musl && system_name(arch, true).is_some_and(|alpines| systems.contains(&&*alpines)) {
            report.warn(EARLY_MUSL, evidence);
        } else {
            report.fail(OTHER_SYSTEM, evidence);
        }
    }
}

/// `None` for a processor whose name there is not known.
fn system_name(arch: &str, musl: bool) -> Option<String> {
    let libc = if musl { Libc::Musl } else { Libc::Glibc };
    let platform = Platform { libc: Some(libc), ..Platform::new(Os::Linux, arch) };
    platform.processor()?;
    Some(platform.multiarch())
}
