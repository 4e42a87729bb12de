//! Where the versions of files go that whlfactory takes out of a project. One may be the user's after all.

use std::path::{Path, PathBuf};

use super::moving::move_to;
use crate::error::Result;
use crate::fingerprint::now;
use crate::system::files::{children, name_of, remove_folder};

const FOLDER: &str = "_undone";
/// A build may leave much in a project, so only the folders of so many runs are kept.
const MOST_RUNS: usize = 5;

/// One run's folder of them, beside the trees.
pub struct Undone {
    folder: PathBuf,
    count: usize,
}

impl Undone {
    pub fn new(build_root: &Path) -> Self {
        Self { folder: build_root.join(FOLDER).join(now().to_string()), count: 0 }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Moves a file or a folder here, if it exists.
    pub fn take(&mut self, path: &Path) -> Result<()> {
        if path.symlink_metadata().is_err() {
            return Ok(());
        }
        if self.count == 0 {
            self.make_folder()?;
        }
        self.count += 1;
        let place = self.folder.join(format!("{}-{}", self.count, name_of(path)));
        move_to(path, &place)
    }

    fn make_folder(&self) -> Result<()> {
        fs_err::create_dir_all(&self.folder)?;
        let mut runs = children(self.folder.parent().expect("it is in the build folder"));
        runs.retain(|run| name_of(run).parse::<i64>().is_ok());
        runs.iter().rev().skip(MOST_RUNS).try_for_each(|run| remove_folder(run))
    }
}
