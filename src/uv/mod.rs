//! Every call of uv starts here, so that it looks for packages where the user's pip does.

mod index;

use std::fmt;
use std::path::{Path, PathBuf};

pub use index::Index;

use crate::system::process::Process;
use crate::system::variables::Variables;

/// Variables that would send uv to another environment or project, or change what ours hold.
const MISLEADING: [&str; 14] = [
    "CONDA_PREFIX",
    "PYTHONHOME",
    "PYTHONPATH",
    "UV_COMPILE_BYTECODE",
    "UV_MANAGED_PYTHON",
    "UV_NO_MANAGED_PYTHON",
    "UV_PROJECT",
    "UV_PYTHON",
    "UV_PYTHON_PREFERENCE",
    "UV_SYSTEM_PYTHON",
    "UV_VENV_RELOCATABLE",
    "UV_VENV_SEED",
    "UV_WORKING_DIR",
    "VIRTUAL_ENV",
];

/// The uv program, with the user's index settings.
#[derive(Clone)]
pub struct Uv {
    path: PathBuf,
    offline: bool,
    no_index: bool,
    /// Indexes travel in variables: their addresses may hold passwords, and command lines are logged.
    variables: Variables,
}

impl Uv {
    pub fn new(path: &Path, offline: bool, variables: &Variables) -> Self {
        let index = Index::read(variables);
        let variables = without_project_settings(index.for_uv(variables.clone()));
        Self { path: path.to_owned(), offline, no_index: index.no_index, variables }
    }

    pub fn is_offline(&self) -> bool {
        self.offline
    }

    pub fn process(&self) -> Process {
        let uv =
            Process::new(&self.path).envs(self.variables.changed()).args(self.offline.then_some("--offline"));
        MISLEADING.iter().fold(uv, Process::env_remove).env("NO_COLOR", "1")
    }

    /// `uv pip install`, for the environment of `python`.
    pub fn install(&self, python: &Path) -> Process {
        let install = self.process().args(["pip", "install", "--python"]).arg(python);
        install.args(self.no_index.then_some("--no-index"))
    }
}

impl fmt::Debug for Uv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Uv").field("path", &self.path).finish_non_exhaustive()
    }
}

/// Naming the user's own file stops uv from looking for a project's.
fn without_project_settings(variables: Variables) -> Variables {
    if variables.path("UV_CONFIG_FILE").or(variables.path("UV_NO_CONFIG")).is_some() {
        return variables;
    }
    let folders = match cfg!(windows) {
        true => [variables.path("APPDATA"), variables.path("PROGRAMDATA")],
        false => [variables.folder_or("XDG_CONFIG_HOME", ".config"), Some("/etc".into())],
    };
    match folders.into_iter().flatten().map(|folder| folder.join("uv/uv.toml")).find(|file| file.is_file()) {
        Some(file) => variables.with("UV_CONFIG_FILE", file),
        None => variables.with("UV_NO_CONFIG", "1"),
    }
}
