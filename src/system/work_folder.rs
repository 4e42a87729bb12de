//! A folder in the cache for the builds of one tree, which lasts for one run.
//!
//! A tree usually lies inside its project. That is no place for a copy of the project: tools such as cargo search the
//! folders above them, and would find the original's files. Nor is it one for a virtual environment, since setuptools
//! expands a `$` or a `{` in that path.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::files::{empty_folder, lock, name_of, remove_folder, resolve};
use super::stamp::digest;
use crate::error::Result;
use crate::event::Observer;

/// The folder of a tree. Its path is the same in every run, since a build may write it into what it makes.
pub fn place(tree: &Path, cache: &Path) -> Result<PathBuf> {
    let trees = tree.parent().unwrap_or(tree);
    let key = digest(trees.as_os_str().as_encoded_bytes());
    resolve(&cache.join("work-v1").join(&key[..12]).join(name_of(tree)))
}

/// An empty folder that no other run uses. It is removed when this is dropped.
#[derive(Debug)]
pub struct WorkFolder {
    path: PathBuf,
    _lock: File,
}

impl WorkFolder {
    /// The tree's own lock is not enough: containers that share a cache may each have a tree at the same path.
    pub fn claim(path: &Path, observer: &dyn Observer) -> Result<Self> {
        fs_err::create_dir_all(path)?;
        let lock = lock(&path.with_added_extension("lock"), || {
            observer.note(&format!("waiting for another run to finish with {}", path.display()));
        })?;
        empty_folder(path)?;
        Ok(Self { path: path.to_owned(), _lock: lock })
    }
}

impl Drop for WorkFolder {
    fn drop(&mut self) {
        // The next run of this tree tries again.
        let _ = remove_folder(&self.path);
    }
}
