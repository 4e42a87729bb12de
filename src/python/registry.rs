//! The installations that the Windows registry (PEP 514) and the `py` launcher know.

use std::path::{Path, PathBuf};

use windows_registry::{CURRENT_USER, Key, LOCAL_MACHINE};

use crate::system::process::Process;
use crate::system::variables::Variables;

/// The folders of their executables, the user's before the machine's.
pub fn folders(variables: &Variables) -> Vec<PathBuf> {
    let roots = [CURRENT_USER, LOCAL_MACHINE].into_iter().flat_map(|hive| hive.open(r"Software\Python"));
    let installations = roots.flat_map(below).flat_map(below).flat_map(|tag| tag.open("InstallPath"));
    let registered = installations.filter_map(|place| {
        let executable = place.get_string("ExecutablePath").ok().and_then(|path| folder_of(&path));
        executable.or_else(|| place.get_string("").ok().map(PathBuf::from))
    });
    // Its lines are a tag, perhaps a star, and a path.
    let listing = Process::new("py").envs(variables.changed()).arg("-0p").output().unwrap_or_default();
    let listed = listing.lines().filter_map(|line| folder_of(line.get(line.find(r":\")?.checked_sub(1)?..)?));
    registered.chain(listed).collect()
}

fn below(key: Key) -> Vec<Key> {
    key.keys().into_iter().flatten().flat_map(|name| key.open(name)).collect()
}

fn folder_of(executable: &str) -> Option<PathBuf> {
    Path::new(executable).parent().map(PathBuf::from)
}
