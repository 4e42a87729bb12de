//! The real tools that `tests/setup` installs.

use std::path::PathBuf;

/// A file or folder under the tools folder. A missing one fails the test.
pub fn tool(relative: &str) -> PathBuf {
    let folder = std::env::var_os("WHLFACTORY_TEST_TOOLS").map(PathBuf::from);
    let path = folder.unwrap_or_else(|| dirs::cache_dir().unwrap().join("whlfactory-tests")).join(relative);
    assert!(path.exists(), "{} is missing: run the tests with tests/run", path.display());
    path
}

/// A program of the judges' environment: uv, pip, twine, auditwheel, cmake, ninja, patchelf or its python.
pub fn judge(program: &str) -> PathBuf {
    tool(&format!("judges/bin/{program}"))
}
