//! Why work is done again, in a line for the user.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Why a result must be made again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    NeverBuilt,
    NewCompiler,
    Variable(String),
    /// A named part of the settings, such as `the metadata`.
    Setting(String),
    Edited(PathBuf),
    Added(PathBuf),
    Removed(PathBuf),
    /// The build may have read either version.
    EditedDuringBuild(PathBuf),
    /// Something was read that cannot be watched, as this sentence says.
    Unwatched(String),
}

impl Reason {
    /// The same, with its path starting at `folder` if it is under it.
    pub fn relative_to(mut self, folder: &Path) -> Self {
        if let Self::Edited(path) | Self::Added(path) | Self::Removed(path) | Self::EditedDuringBuild(path) =
            &mut self
            && path != folder
            && let Ok(relative) = path.strip_prefix(folder)
        {
            *path = crate::system::files::slashed(relative).into();
        }
        self
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NeverBuilt => write!(f, "it has no finished wheel"),
            Self::NewCompiler => write!(f, "the tree has a new compiler or build tool"),
            Self::Variable(name) | Self::Setting(name) => write!(f, "{name} changed"),
            Self::Edited(path) => write!(f, "{} changed", path.display()),
            Self::Added(path) => write!(f, "{} is new", path.display()),
            Self::Removed(path) => write!(f, "{} is gone", path.display()),
            Self::EditedDuringBuild(path) => write!(f, "{} changed during the last build", path.display()),
            Self::Unwatched(sentence) => f.write_str(sentence),
        }
    }
}
