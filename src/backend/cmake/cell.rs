//! What every part of the CMake backend is given.

use std::path::{Path, PathBuf};

use super::options::Options;
use crate::backend::{BuildTools, CellBuild, cargo};
use crate::error::{Error, Result};
use crate::fingerprint::is_in_project;
use crate::ninja::{EdgeId, Graph};
use crate::system::files::repository_of;
use crate::system::process::Process;
use crate::toolchain::Tool;

/// A cell's build, with what only CMake needs.
pub struct CmakeBuild<'a> {
    shared: &'a CellBuild<'a>,
    pub options: &'a Options,
    pub cmake: &'a Tool,
    pub ninja: &'a Tool,
    /// For the custom commands that run cargo.
    cargo_variables: Vec<(&'static str, PathBuf)>,
}

/// The commands that `targets` need. `hint` says where the user has named them.
fn edges_for(graph: &Graph, targets: &[String], hint: &str) -> Result<Vec<EdgeId>> {
    let mut files = Vec::new();
    for name in targets {
        let missing = || Error::input(format!("CMake made no target `{name}`")).hint(hint);
        files.push(graph.find(name).ok_or_else(missing)?);
    }
    Ok(graph.needed_for(&files))
}

/// The variables that keep what cargo builds for one cell from the next.
fn cargo_variables(cell: &CellBuild) -> Result<Vec<(&'static str, PathBuf)>> {
    let own_folder = cell.tree.build().join("whlfactory-cargo");
    // A command may spell out the path of a folder that the repository's own configuration names.
    let top = repository_of(cell.source).unwrap_or(cell.source);
    let mut variables = cargo::confine_folders(cell.source, top, cell.env.variables, &own_folder);
    // The wrapper is a shell script.
    if cfg!(unix) {
        let users_wrapper = cargo::rustc_wrapper(cell.source, cell.env.variables);
        let wrapper = cell.writes.cargo.install(&cell.tree.root.join("rustc"), users_wrapper.as_deref())?;
        variables.push(("RUSTC_WRAPPER", wrapper));
    }
    Ok(variables)
}

impl<'a> std::ops::Deref for CmakeBuild<'a> {
    type Target = CellBuild<'a>;

    fn deref(&self) -> &Self::Target {
        self.shared
    }
}

impl<'a> CmakeBuild<'a> {
    pub fn new(shared: &'a CellBuild<'a>, options: &'a Options) -> Result<Self> {
        let BuildTools { cmake, ninja } =
            shared.services.tools.as_ref().expect("the plan has asked for them");
        Ok(Self { shared, options, cmake, ninja, cargo_variables: cargo_variables(shared)? })
    }

    pub fn process(&self, tool: &Tool) -> Process {
        let mut process = Process::new(&tool.path).envs(self.env.variables.changed());
        process = process.envs(self.cargo_variables.clone());
        // Ninja refuses a Visual Studio generator's settings.
        if cfg!(windows) {
            for ending in ["", "_PLATFORM", "_TOOLSET", "_INSTANCE"] {
                process = process.env_remove(format!("CMAKE_GENERATOR{ending}"));
            }
        }
        // These would send installed files elsewhere, or make links of them.
        process.env_remove("DESTDIR").env_remove("CMAKE_INSTALL_MODE")
    }

    /// The targets that Ninja is to build, with those that install.
    pub fn all_targets(&self) -> Vec<String> {
        let mut targets = self.options.targets.clone();
        if targets.is_empty() {
            targets.push("all".to_owned());
        }
        targets.extend(self.options.install_targets.iter().cloned());
        targets
    }

    /// The commands that those targets need.
    pub fn needed_edges(&self, graph: &Graph) -> Result<Vec<EdgeId>> {
        edges_for(graph, &self.all_targets(), "check `build.targets` and `install.targets`")
    }

    /// The commands that the recipe vouches for as the same for all Pythons.
    pub fn vouched_edges(&self, graph: &Graph) -> Result<Vec<EdgeId>> {
        edges_for(graph, &self.options.same_for_all_pythons, "check `build.same-for-all-pythons`")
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
