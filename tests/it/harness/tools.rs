//! The real tools that `tests/setup` installs.

use std::path::{Path, PathBuf};

/// A file or folder under the tools folder. One that is missing, or is of a group that this run lacks, fails the test.
pub fn tool(relative: &str) -> PathBuf {
    let folder = std::env::var_os("WHLFACTORY_TEST_TOOLS").map(PathBuf::from);
    let folder = folder.unwrap_or_else(|| dirs::cache_dir().unwrap().join("whlfactory-tests"));
    let path = folder.join(relative);
    assert!(path.exists(), "{} is missing: run the tests with tests/run", path.display());

    let mut parents = Path::new(relative).ancestors().map(|name| name.to_str().unwrap());
    if let Some(name) = parents.find(|name| folder.join(format!("{name}.done")).exists())
        && let Some(list) = std::env::var_os("WHLFACTORY_TEST_ALLOWED")
    {
        let is_allowed = fs_err::read_to_string(list).unwrap().lines().any(|line| line == name);
        assert!(
            is_allowed,
            "this test uses {name}: put it in a module `needs_GROUP`, as tests/setup names it"
        );
    }
    path
}

/// A program of the judges' environment, such as uv, pip, twine, auditwheel, cmake, ninja, patchelf or its python.
pub fn judge(program: &str) -> PathBuf {
    tool(&format!("judges/bin/{program}"))
}

/// Fails the test if this interpreter is the group `conda`'s and the run lacks that group. whlfactory would find
/// it anyway, in micromamba's list of environments.
pub(super) fn check_python(name: &str) {
    if ["3.13t", "3.14", "pypy3.9"].contains(&name) {
        tool(&format!("pythons/{name}"));
    }
}
