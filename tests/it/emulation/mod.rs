//! Wheels for other Linux platforms, built and tested under qemu or musl's loader.

mod needs_qemu_and_foreign;
mod planning;
mod probing;
mod processors_needs_processors;
mod real_needs_qemu_and_processors_and_sdists;

use crate::harness::{Project, tool};

/// A project that finds the foreign Pythons in `folders`, and keeps the tools that it fetches for the next test.
fn with_pythons(mut project: Project, folders: &[&str], recipe: &str) -> Project {
    let folders = Vec::from_iter(folders.iter().map(|folder| tool(folder)));
    project.write("whlfactory.yaml", &format!("python-search: {folders:?}\n{recipe}"));
    project.set("WHLFACTORY_CACHE_DIR", tool("manylinux")).set("UV_PYTHON_DOWNLOADS", "never");
    project
}
