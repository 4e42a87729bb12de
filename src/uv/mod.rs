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
    /// Options for each install, for those of pip's settings that uv has no variable for.
    options: Vec<String>,
    /// Where the relative paths in the settings start, unless that is the current folder.
    folder: Option<PathBuf>,
    /// The variables before they were translated.
    given: Variables,
    /// Indexes travel in variables: their addresses may hold passwords, and command lines are logged.
    variables: Variables,
}

impl Uv {
    pub fn new(path: &Path, offline: bool, variables: &Variables) -> Self {
        let index = Index::read(variables);
        let options = if index.no_index { vec!["--no-index".to_owned()] } else { Vec::new() };
        Self {
            path: path.to_owned(),
            offline,
            options,
            folder: None,
            given: variables.clone(),
            variables: without_project_settings(index.for_uv(variables.clone())),
        }
    }

    /// The same, with the variables for pip and uv that a project's settings have added. The others are left out: a
    /// cross compiler in CC must not build a requirement. Their paths start at `folder`, unless that is empty.
    pub fn with_settings(&self, variables: &Variables, folder: &Path) -> Self {
        let mut added = Vec::new();
        for (name, value) in variables.texts() {
            let is_for_installer = name.starts_with("PIP_") || name.starts_with("UV_");
            if is_for_installer && self.given.get(name) != Some(value) {
                added.push((name, value));
            }
        }
        if added.is_empty() {
            return self.clone();
        }
        let mut given = self.given.clone();
        given.extend(added);
        let mut uv = Self::new(&self.path, self.offline, &given);
        if folder.is_dir() {
            uv.folder = Some(folder.to_owned());
        }
        uv
    }

    /// The same for a project's build requirements, with all the variables by which a front end would choose them.
    pub fn for_build(mut self) -> Self {
        let mut constraints = Vec::from_iter(self.variables.text("UV_CONSTRAINT"));
        for name in ["PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT", "UV_BUILD_CONSTRAINT"] {
            if let Some(files) = self.given.text(name)
                && !constraints.contains(&files)
            {
                constraints.push(files);
            }
        }
        if !constraints.is_empty() {
            self.variables.extend([("UV_CONSTRAINT", constraints.join(" "))]);
        }
        if self.given.text("PIP_PRE").is_some_and(|value| index::is_true(&value)) {
            self.options.push("--prerelease=allow".to_owned());
        }
        for (name, option) in [("PIP_ONLY_BINARY", "--only-binary"), ("PIP_NO_BINARY", "--no-binary")] {
            let packages = self.given.text(name).unwrap_or_default();
            for package in packages.split([',', ' ']).filter(|package| !package.is_empty()) {
                self.options.push(format!("{option}={package}"));
            }
        }
        self
    }

    pub fn is_offline(&self) -> bool {
        self.offline
    }

    pub fn process(&self) -> Process {
        let mut uv = Process::new(&self.path).envs(self.variables.changed());
        if self.offline {
            uv = uv.arg("--offline");
        }
        if let Some(folder) = &self.folder {
            uv = uv.current_dir(folder);
        }
        MISLEADING.iter().fold(uv, Process::env_remove).env("NO_COLOR", "1")
    }

    /// `uv pip install`, for the environment of `python`.
    pub fn install(&self, python: &Path) -> Process {
        let install = self.process().args(["pip", "install", "--python"]).arg(python);
        install.args(&self.options)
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
    let folders = if cfg!(windows) {
        [variables.path("APPDATA"), variables.path("PROGRAMDATA")]
    } else {
        [variables.folder_or("XDG_CONFIG_HOME", ".config"), Some("/etc".into())]
    };
    match folders.into_iter().flatten().map(|folder| folder.join("uv/uv.toml")).find(|file| file.is_file()) {
        Some(file) => variables.with("UV_CONFIG_FILE", file),
        None => variables.with("UV_NO_CONFIG", "1"),
    }
}
