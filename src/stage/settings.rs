//! The parts of a layout that a project may spell out in `pyproject.toml`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Chooses among the files of a package.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct FileFilter {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub inclusion_mode: Inclusion,
}

/// What counts besides the patterns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Inclusion {
    #[default]
    #[serde(alias = "classic")]
    Default,
    /// `.gitignore` is not read.
    Manual,
    /// Only what `include` names.
    Explicit,
}

/// A file that is written from a template, with the project's name and version.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Generate {
    pub path: String,
    pub template: Option<String>,
    pub template_path: Option<PathBuf>,
    #[serde(default)]
    pub location: Location,
}

/// Where a generated file goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Location {
    #[default]
    Install,
    Build,
    Source,
}
