//! The CMake backend: one Ninja tree, configured again for each interpreter and built under the guard.

mod build;
mod cache;
mod configure;
mod defines;
mod install;
mod leftovers;
mod runner;
mod scripts;
mod state;
mod unseen;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use build::Build;
pub use defines::{Defines, Origin};
pub use scripts::{script, variables_read};
use serde::Serialize;

use super::Tree;
use crate::guard::Policy;
use crate::process::{Log, Process};
use crate::python::{Environment, Interpreter};
use crate::toolchain::Tool;
use crate::toolchain::gpu::Configuration;

/// What the project and the user ask of CMake for one cell.
#[derive(Clone, Debug, Serialize)]
pub struct Options {
    /// The folder of the top `CMakeLists.txt`.
    pub lists: PathBuf,
    pub build_type: String,
    pub defines: Defines,
    pub python_hints: bool,
    pub search_site: bool,
    /// The minor version whose stable ABI the modules keep to.
    pub stable_abi: Option<u32>,
    pub targets: Vec<String>,
    pub ninja_arguments: Vec<String>,
    pub retries: u32,
    /// The install prefix, as a path from the folder that holds `platlib`, `data` and the rest.
    pub install_dir: String,
    pub components: Vec<String>,
    pub install_targets: Vec<String>,
    pub strip: bool,
}

pub struct Job<'a> {
    pub cell: &'a str,
    pub source: &'a Path,
    pub tree: &'a Tree,
    pub options: &'a Options,
    /// Differs whenever the user has asked for something else; it is the same for all interpreters.
    pub intent: &'a str,
    /// A digest of the project's folder.
    pub sources: &'a str,
    /// Whether an earlier cell of this run has used the tree.
    pub is_later: bool,
    /// Where stage rules look for files.
    pub staged: &'a [PathBuf],
    pub name: &'a str,
    pub version: &'a str,
    pub interpreter: &'a Interpreter,
    pub environment: &'a Environment,
    /// For every program of the build.
    pub variables: &'a [(OsString, OsString)],
    pub gpu: &'a Configuration,
    pub cmake: &'a Tool,
    pub ninja: &'a Tool,
    pub policy: &'a Policy,
    pub jobs: usize,
    pub log: &'a Log<'a>,
}

impl Job<'_> {
    fn process(&self, tool: &Tool) -> Process {
        let process = Process::new(&tool.path).envs(self.variables.iter().cloned());
        // These would send installed files elsewhere, or make links of them.
        process.env_remove("DESTDIR").env_remove("CMAKE_INSTALL_MODE")
    }

    /// Whether a file is the project's or the tree's, rather than the system's.
    fn owns(&self, path: &Path) -> bool {
        path.starts_with(self.source) || path.starts_with(&self.tree.root)
    }
}
