//! Which wheels the user wants.

use std::path::{Path, PathBuf};

use crate::backend::{self, Flags};
use crate::error::Result;
use crate::event::Observer;
use crate::platform::Platform;
use crate::project::Project;
use crate::project::recipe::Backend;
use crate::python::{Finder, Request};
use crate::system::variables::Variables;
use crate::toolchain::gpu::Arch;

/// The flags that choose the cells, and the environment.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub python: Vec<Request>,
    pub cpu_only: bool,
    pub flavours: Vec<String>,
    pub platform: Option<String>,
    pub cuda_path: Option<PathBuf>,
    pub archs: Vec<Arch>,
    pub quick: bool,
    pub backend: Option<Backend>,
    pub flags: Flags,
    pub build_dir: Option<PathBuf>,
    pub cache_dir: PathBuf,
    pub variables: Variables,
}

impl Selection {
    /// `path` is a folder, a recipe or an sdist, which is unpacked under `sdists`.
    pub fn open(&self, path: &Path, sdists: &Path, observer: &dyn Observer) -> Result<Project> {
        let mut project = Project::open(path, self.build_dir.as_deref(), sdists, &self.variables, observer)?;
        project.backend = self.backend;
        backend::complete_metadata(&mut project).map(|()| project)
    }

    pub(super) fn target(&self) -> Result<Platform> {
        Platform::host().target(self.platform.as_deref(), self.variables.get("ARCHFLAGS").map(String::as_str))
    }

    pub(super) fn finder(&self, project: &Project) -> Result<Finder> {
        Ok(Finder::new(
            &project.placeholders.paths(project.file.recipe.python_search.items())?,
            &self.cache_dir,
        ))
    }
}
