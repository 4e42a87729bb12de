//! The changes to the project and the environment that a tree has yet to catch up with.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::system::files;

/// How a file differs from what was built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Difference {
    Edited,
    Added,
    Removed,
}

/// They add up from run to run, until a backend has dropped all that they may have reached.
#[derive(Default, Serialize, Deserialize)]
pub struct Changes {
    pub files: BTreeMap<PathBuf, Difference>,
    pub has_new_variables: bool,
    pub has_new_commit: bool,
    /// The record of what was built is lost, so anything may have changed.
    pub are_unknown: bool,
    #[serde(skip)]
    place: PathBuf,
}

impl Changes {
    pub(super) fn load(place: PathBuf) -> Self {
        let changes = files::load(&place).unwrap_or(Self { are_unknown: true, ..Self::default() });
        Self { place, ..changes }
    }

    pub(super) fn save(&self) -> Result<()> {
        files::save(&self.place, self)
    }

    pub(super) fn add<'a>(&mut self, files: impl Iterator<Item = (&'a PathBuf, Difference)>) {
        for (path, difference) in files {
            let known = self.files.entry(path.clone()).or_insert(difference);
            // That a file came or went matters to more than its readers, so an edit does not hide it.
            if difference != Difference::Edited {
                *known = difference;
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && !self.has_new_variables && !self.has_new_commit && !self.are_unknown
    }

    /// Call when the tree holds nothing that these changes may have reached.
    pub fn mark_caught_up(&self) -> Result<()> {
        files::save(&self.place, &Self::default())
    }
}
