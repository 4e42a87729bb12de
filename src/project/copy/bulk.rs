//! Which folders are too large to be copied, or read for a snapshot, before a build has asked for them.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::git;
use super::stale::CopyRules;

/// Untracked files of more bytes than this in one folder are bulk.
pub const BULK: u64 = 64 << 20;
/// Making a file costs about as much as copying so many bytes. So 2,048 files are bulk too.
const COST_OF_A_FILE: u64 = 32 << 10;

/// The cost of copying a file or folder, in bytes. The count stops once it is over `BULK`.
pub fn cost(path: &Path, source: &Path, rules: &CopyRules) -> u64 {
    let is_copied = |entry: &DirEntry| {
        !entry.path().ends_with(".git") && !rules.leaves_out(entry.path(), entry.file_type().is_dir(), source)
    };
    let mut cost = 0;
    for entry in WalkDir::new(path).follow_root_links(false).into_iter().filter_entry(is_copied).flatten() {
        cost += COST_OF_A_FILE + entry.metadata().map_or(0, |metadata| metadata.len());
        if cost > BULK {
            break;
        }
    }
    cost
}

impl CopyRules {
    /// The project's large folders that git ignores. A snapshot of the project may skip them if only copies read them,
    /// since a copy lists all that it takes from them in `taken_from_outside`.
    pub fn ignored_bulk(&self, source: &Path) -> Vec<PathBuf> {
        if self.is_sdist {
            return Vec::new();
        }
        let mut folders = git::ignored_folders(source);
        folders.retain(|folder| folder != source && cost(folder, source, self) > BULK);
        folders
    }
}
