//! Keeps what is slow to compile from run to run, for tests that would each start from nothing.

use std::path::PathBuf;

use super::project::Project;
use super::tools::tool;

pub fn ccache() -> PathBuf {
    tool("launchers/bin/ccache")
}

/// These give ccache its lasting folder.
pub fn ccache_variables() -> [(&'static str, PathBuf); 2] {
    [("CCACHE_DIR", tool("object-cache")), ("CCACHE_MAXSIZE", "500M".into())]
}

impl Project {
    /// Keeps the registry's crates, such as PyO3.
    pub fn cache_crates(&mut self) -> &mut Self {
        let wrapper = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/harness/cached-rustc");
        self.set("RUSTC_WRAPPER", wrapper).set("CRATE_CACHE", tool("crate-cache"))
    }

    /// Keeps objects, as a user's `--launcher ccache` does. A hit still counts as a compile in the report.
    pub fn cache_objects(&mut self) -> &mut Self {
        for (name, value) in ccache_variables() {
            self.set(name, value);
        }
        self.set("WHLFACTORY_LAUNCHER", ccache())
    }
}
