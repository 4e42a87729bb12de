//! The CMake backend: one Ninja tree, configured again for each interpreter and built under the guard.

mod build;
mod cache;
mod configure;
mod defines;
mod install;
mod interpreter;
mod leftovers;
mod named;
mod nested;
mod reach;
mod resume;
mod rules;
mod runner;
mod search;
mod state;
mod target;

use std::path::{Path, PathBuf};

use build::Build;
pub use cache::compilers;
pub use configure::offer_toolkit;
pub use defines::{Defines, Origin};
pub use resume::clear;
use serde::Serialize;

use super::{BuildTools, Built};
use crate::error::Result;
use crate::event::Step;
use crate::system::jobs::Permits;
use crate::system::process::Process;
use crate::toolchain::Tool;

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

pub fn build(options: &Options, shared: &super::Job, permits: &mut Permits) -> Result<Built> {
    let BuildTools { cmake, ninja } = shared.tools.expect("a cell with CMake's options has its tools");
    let job = Job { shared, options, cmake, ninja };
    let mut build = job.step(Step::Configure, || Build::configure(&job))?;
    (job.configured)(build.compilers(), &|path| {
        path.starts_with(job.tree.install()) || build.may_write(path)
    })?;
    job.step(Step::Guard, || build.guard(permits))?;
    job.step(Step::Build, || {
        build.build(permits)?;
        build.install(job.installed)
    })
}

/// A cell's job, with what only CMake needs.
struct Job<'a> {
    shared: &'a super::Job<'a>,
    options: &'a Options,
    cmake: &'a Tool,
    ninja: &'a Tool,
}

impl<'a> std::ops::Deref for Job<'a> {
    type Target = super::Job<'a>;

    fn deref(&self) -> &Self::Target {
        self.shared
    }
}

impl Job<'_> {
    fn process(&self, tool: &Tool) -> Process {
        let process = Process::new(&tool.path).envs(self.variables.iter().cloned());
        // Ninja refuses a Visual Studio generator's settings.
        let settings =
            ["", "_PLATFORM", "_TOOLSET", "_INSTANCE"].map(|ending| format!("CMAKE_GENERATOR{ending}"));
        let process = settings.iter().filter(|_| cfg!(windows)).fold(process, Process::env_remove);
        // These would send installed files elsewhere, or make links of them.
        process.env_remove("DESTDIR").env_remove("CMAKE_INSTALL_MODE")
    }

    /// Whether a file is the project's or the tree's, rather than the system's.
    fn owns(&self, path: &Path) -> bool {
        path.starts_with(self.source) || path.starts_with(&self.tree.root)
    }
}
