//! Chooses the copy of Visual C++'s runtime that ships. One that is older than the code loads, and then crashes.

use std::path::{Path, PathBuf};

use super::name;
use crate::binary::file_version;

/// The DLLs of the runtime of Visual Studio 2015 and later.
const RUNTIME: [&str; 6] = [
    "concrt140*.dll",
    "mfc140*.dll",
    "msvcp140*.dll",
    "vccorlib140*.dll",
    "vcomp140*.dll",
    "vcruntime140*.dll",
];

/// The major version of those compilers' linkers, and of their runtime.
const MAJOR: u8 = 14;

pub fn is_runtime(library: &str) -> bool {
    RUNTIME.iter().any(|pattern| name::matches(pattern, &library.to_lowercase()))
}

/// Why a copy of the runtime must not ship with binaries whose linkers had these versions.
///
/// `only_on_path` are the folders that are searched for no better reason than that they are on PATH.
pub fn objection(file: &Path, linkers: &[(u8, u8)], only_on_path: &[PathBuf]) -> Option<String> {
    let folder = file.parent()?;
    if is_of_other_program(folder, only_on_path) {
        return Some("it belongs to another program on PATH".to_owned());
    }
    // Visual Studio's own copy fits its compiler, even in the releases that left its version as it was.
    if name::of(folder).to_lowercase().starts_with("microsoft.vc") {
        return None;
    }
    let (_, minor) = linkers.iter().filter(|(major, _)| *major == MAJOR).max()?;
    let version = file_version(file)?;
    let is_older = name::numbers(&version) < vec![u32::from(MAJOR), u32::from(*minor)];
    is_older
        .then(|| format!("its version is {version}, and the code was linked by Visual C++ {MAJOR}.{minor}"))
}

/// Microsoft's installer puts the runtime in System32.
fn is_of_other_program(folder: &Path, only_on_path: &[PathBuf]) -> bool {
    only_on_path.iter().any(|other| other == folder) && !name::of(folder).eq_ignore_ascii_case("System32")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_the_folders_on_path_only_windows_own_supplies_the_runtime() {
        let on_path = ["/jdk/bin", "/Windows/system32"].map(PathBuf::from);
        let is_refused = |folder: &str| {
            let name = "MSVCP140.dll";
            assert!(is_runtime(name));
            objection(&Path::new(folder).join(name), &[], &on_path).is_some()
        };
        assert_eq!(["/jdk/bin", "/Windows/system32", "/searched"].map(is_refused), [true, false, false]);
    }
}
