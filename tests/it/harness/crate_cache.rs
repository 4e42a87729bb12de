//! Keeps compiled crates in a real sccache, for the tests that would each compile PyO3 from nothing.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::files::script;
use super::programs::printed;
use super::project::Project;
use super::tools::tool;

/// A wrapper for rustc. Crates from the registry go to sccache, and a test's own are always compiled.
static WRAPPER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = tool("crate-cache");
    let sccache = tool("launchers/bin/sccache");
    let socket = folder.join("socket");
    let wrapper = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cached-rustc");
    let body = format!(
        r#"case "$*" in */registry/src/* | --dist-status) ;; *) exec "$@" ;; esac
        # sccache has these in its key, and they name the test's own folder.
        unset CARGO_TARGET_DIR CARGO_BUILD_BUILD_DIR CARGO_BUILD_JOBS
        export SCCACHE_DIR={objects:?} SCCACHE_SERVER_UDS={socket:?} SCCACHE_CACHE_SIZE=1G TMPDIR={folder:?}
        exec {sccache:?} "$@""#,
        objects = folder.join("objects"),
    );
    script(&wrapper, &body);
    // A server that a build starts would be stopped with that build.
    printed(Command::new(&wrapper).arg("--dist-status"));
    wrapper
});

impl Project {
    pub fn cache_crates(&mut self) -> &mut Self {
        self.set("RUSTC_WRAPPER", &*WRAPPER)
    }
}
