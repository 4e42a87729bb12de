//! What a result was made from, kept so that a later run can say what has changed.
//!
//! The rule is: reuse only what is proved unchanged, and otherwise do the work again. A build runs programs of the
//! project's choosing, and nobody can tell what those read. So we never ask what a build read. We watch all that it
//! could have read, and make exceptions only for tools whose habits are documented.
//!
//! # What is tracked
//!
//! | input | how | type |
//! |---|---|---|
//! | every file and folder of the project, and git's commit | by content, or by stamp above 4 MiB | [`Snapshot`] |
//! | every environment variable, but those of the terminal and the login | by a digest of its value | [`VariableDigests`] |
//! | files elsewhere that a command names or reports, or that the wheel took | by stamp or content | [`Inputs`] |
//! | folders elsewhere that are searched for sources, headers and libraries | by the names in them | [`Inputs`] |
//!
//! A stamp holds a file's size, inode, modification time and change time. Programs cannot set the change time, so
//! equal stamps prove equal bytes. Unequal ones prove nothing, and then the content decides.
//!
//! Content cannot tell of an edit that was made during a build and undone later. So the project is scanned before and
//! after each build, and whatever has a new stamp counts as changed. See [`Baseline`].
//!
//! # What follows from a change
//!
//! A wheel is kept only if nothing has changed at all. Otherwise the backend gets the [`Changes`] since it last
//! built, keeps the objects that they cannot have reached, and does all else again.
//!
//! # What is not tracked
//!
//! The rest of the machine and the network, since they have no end: what `find_path` would now find, a file elsewhere
//! that a script opens, what a download would bring. `docs/resume.md` has the whole list.

mod baseline;
mod changes;
mod inputs;
mod snapshot;
mod variables;

use std::fmt;
use std::path::{Path, PathBuf};

pub use baseline::{Baseline, Prepared};
pub use changes::{Changes, Difference, is_c_family};
pub use inputs::{Change, Inputs, Ledger, Reading, Seen, headers_under, now};
use serde::{Deserialize, Serialize};
pub use snapshot::{Scanner, Snapshot, is_tool_folder, is_tool_output};
pub use variables::VariableDigests;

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
