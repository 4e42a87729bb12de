//! What every part of the CMake backend is given.

use std::path::Path;

use super::options::Options;
use crate::backend::{BuildTools, CellBuild};
use crate::fingerprint::is_in_project;
use crate::system::process::Process;
use crate::toolchain::Tool;

/// A cell's build, with what only CMake needs.
pub struct CmakeBuild<'a> {
    shared: &'a CellBuild<'a>,
    pub options: &'a Options,
    pub cmake: &'a Tool,
    pub ninja: &'a Tool,
}

impl<'a> std::ops::Deref for CmakeBuild<'a> {
    type Target = CellBuild<'a>;

    fn deref(&self) -> &Self::Target {
        self.shared
    }
}

impl<'a> CmakeBuild<'a> {
    pub fn new(shared: &'a CellBuild<'a>, options: &'a Options) -> Self {
        let BuildTools { cmake, ninja } =
            shared.services.tools.as_ref().expect("the plan has asked for them");
        Self { shared, options, cmake, ninja }
    }

    pub fn process(&self, tool: &Tool) -> Process {
        let process = Process::new(&tool.path).envs(self.variables.changed());
        // Ninja refuses a Visual Studio generator's settings.
        let settings =
            ["", "_PLATFORM", "_TOOLSET", "_INSTANCE"].map(|ending| format!("CMAKE_GENERATOR{ending}"));
        let process = settings.iter().filter(|_| cfg!(windows)).fold(process, Process::env_remove);
        // These would send installed files elsewhere, or make links of them.
        process.env_remove("DESTDIR").env_remove("CMAKE_INSTALL_MODE")
    }

    /// Whether a file is the project's or the tree's, rather than the system's.
    pub fn owns(&self, path: &Path) -> bool {
        path.starts_with(self.source) || path.starts_with(&self.tree.root)
    }

    /// Whether a file must be watched by itself, since the project's snapshot does not cover it.
    pub fn is_outside(&self, path: &Path) -> bool {
        !path.starts_with(&self.tree.root) && !is_in_project(self.source, path)
    }
}
