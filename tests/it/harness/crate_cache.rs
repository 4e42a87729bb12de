//! Keeps compiled crates, for the tests that would each compile PyO3 from nothing.

use super::project::Project;
use super::tools::tool;

impl Project {
    pub fn cache_crates(&mut self) -> &mut Self {
        let wrapper = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/harness/cached-rustc");
        self.set("RUSTC_WRAPPER", wrapper).set("CRATE_CACHE", tool("crate-cache"))
    }
}
