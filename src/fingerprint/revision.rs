//! The commit that a wheel says it was built from.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::system::process::{Process, check_interrupt};

/// What git says of a folder.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    folder: PathBuf,
    /// With its time.
    pub commit: Option<(String, i64)>,
    pub dirty: bool,
}

impl Revision {
    pub fn of(folder: &Path) -> Result<Self> {
        let git = |arguments: &str| {
            let git = Process::new("git").arg("--no-optional-locks").args(arguments.split(' '));
            git.current_dir(folder).output()
        };
        let head = || {
            // A project that merely lies inside another's checkout is not at that one's commit.
            git("ls-tree HEAD").ok().filter(|files| !files.is_empty())?;
            let answer = git("rev-list --max-count=1 --timestamp HEAD --").ok()?;
            let (time, commit) = answer.trim().split_once(' ')?;
            Some((commit.to_owned(), time.parse().ok()?))
        };
        let commit = head();
        check_interrupt()?;
        // As for `git describe --dirty`, only tracked files count. Our own outputs never do.
        let status = "status --porcelain --untracked-files=no -- :/ :(top,exclude)*.whl :(top,exclude)*.sdk.zip \
            :(top,exclude)*.sdk.tar.gz :(top,exclude)*.sdk.7z :(top,exclude)*.debug.zip";
        let dirty = commit.is_some() && !git(status)?.is_empty();
        Ok(Self { folder: folder.to_owned(), commit, dirty })
    }

    pub fn is_current(&self) -> bool {
        Self::of(&self.folder).is_ok_and(|now| now == *self)
    }
}
