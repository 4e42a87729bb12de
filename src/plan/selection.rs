//! Which wheels the user wants.

use std::path::{Path, PathBuf};

use super::cibuildwheel;
use crate::backend::{self, Flags};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::platform::{ALL_LINUX, Platform};
use crate::project::Project;
use crate::project::cibuildwheel::Config;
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
    /// As they are written. Empty means this machine's.
    pub platforms: Vec<String>,
    /// Those of them that are built only as far as they can be, beside what `linux` stands for.
    pub optional_platforms: Vec<String>,
    /// Whether cibuildwheel's settings have chosen them, and no flag.
    pub has_implied_platforms: bool,
    pub cuda_path: Option<PathBuf>,
    pub archs: Vec<Arch>,
    pub quick: bool,
    pub backend: Option<Backend>,
    /// As it is written. It beats the recipe's.
    pub manylinux: Option<String>,
    pub cibuildwheel: bool,
    pub hook: Option<Hook>,
    pub flags: Flags,
    pub build_dir: Option<PathBuf>,
    pub cache_dir: PathBuf,
    pub variables: Variables,
}

/// What an installer asks of whlfactory as a project's build backend.
///
/// Its wheel is for this machine alone: of one flavour, whole, and under the project's own name and version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Hook {
    Wheel,
    Editable,
    Sdist,
}

impl Selection {
    /// `path` is a folder, a recipe or an sdist, which is unpacked under `sdists`.
    pub fn open(&self, path: &Path, sdists: &Path, observer: &dyn Observer) -> Result<Project> {
        let mut project = Project::open(path, self.build_dir.as_deref(), sdists, &self.variables, observer)?;
        project.backend = self.backend;
        if self.cibuildwheel {
            let config =
                Config::new(Config::table_of(&project.source, &project.pyproject)?, &self.variables)?;
            let mut platforms = Platform::all_named(&self.platforms)?;
            if platforms.is_empty() {
                platforms.push(Platform::host());
            }
            for platform in &platforms {
                project.has_shell_commands |= cibuildwheel::has_commands(&project, &config, platform)?;
            }
            project.cibuildwheel = Some(config);
        }
        backend::complete_metadata(&mut project)?;
        Ok(project)
    }

    /// An open project with the files of its sdist, which is unpacked in `source`.
    pub fn open_copy(&self, project: &Project, source: &Path, build_root: &Path) -> Result<Project> {
        let mut copy = project.in_sdist(source, build_root, &self.variables)?;
        backend::complete_metadata(&mut copy)?;
        Ok(copy)
    }

    /// A note that the project has settings for cibuildwheel, which this selection passes over.
    pub fn unused_settings(&self, project: &Project) -> Option<&'static str> {
        // `init` names the table in a comment when it has copied its settings.
        if self.cibuildwheel || self.hook.is_some() || project.file.mentions("[tool.cibuildwheel]") {
            return None;
        }
        let table = Config::table_of(&project.source, &project.pyproject).ok()?;
        let note =
            "[tool.cibuildwheel] is not used: pass --cibuildwheel to apply its settings and run its tests";
        if table.is_empty() { None } else { Some(note) }
    }

    /// The platforms that the flags choose, or this machine's. There is at least one.
    pub(super) fn targets(&self) -> Result<Vec<Platform>> {
        let host = Platform::host();
        if self.platforms.is_empty() {
            return Ok(vec![host.target(None, self.variables.get("ARCHFLAGS").map(String::as_str))?]);
        }
        let mut targets: Vec<Platform> = Vec::new();
        for name in &self.platforms {
            let mut names = vec![name.clone()];
            if name == ALL_LINUX {
                names = Platform::all_named(&names)?.iter().map(Platform::name).collect();
            }
            for name in names {
                let platform = host.target(Some(&name), None)?;
                match targets.iter().find(|other| other.has_binaries_of(&platform)) {
                    None => targets.push(platform),
                    Some(other) if *other == platform => {}
                    Some(other) => {
                        let problem = format!("{} and {name} could give the same wheels", other.name());
                        return Err(Error::input(problem).hint("name only one of them"));
                    }
                }
            }
        }
        Ok(targets)
    }

    /// The first of the `targets`.
    pub(super) fn target(&self) -> Result<Platform> {
        Ok(self.targets()?.remove(0))
    }

    pub(super) fn has_several_platforms(&self) -> bool {
        self.platforms.len() > 1 || self.platforms.iter().any(|name| name == ALL_LINUX)
    }

    /// Whether only `linux` has asked for a platform, which is then built as far as it can be.
    pub(super) fn is_optional(&self, platform: &Platform) -> bool {
        let name = platform.name();
        self.optional_platforms.contains(&name)
            || self.platforms.iter().any(|name| name == ALL_LINUX) && !self.platforms.contains(&name)
    }

    pub(super) fn finder(&self, project: &Project) -> Result<Finder> {
        let folders = project.placeholders.paths(project.file.recipe.python_search.items())?;
        Ok(Finder::new(&folders, &self.cache_dir))
    }
}
