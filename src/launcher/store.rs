//! The objects of a tree, by their keys.

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::system::files::{children, name_of, remove_file, write_whole};

/// A folder in which each file is a line of JSON and then an object.
pub struct Store<'a>(pub &'a Path);

/// What a compile gave.
#[derive(Serialize, Deserialize)]
pub struct Stored {
    #[serde(skip)]
    pub object: Vec<u8>,
    /// Its warnings.
    pub said: String,
    checksum: u32,
}

impl Stored {
    pub fn new(object: Vec<u8>, said: String) -> Self {
        Self { checksum: crc32fast::hash(&object), object, said }
    }
}

impl Store<'_> {
    fn path(&self, key: &str) -> PathBuf {
        self.0.join(key)
    }

    /// Holds a key until the result is dropped, or the process dies.
    pub(super) fn lock(&self, key: &str, on_wait: impl FnOnce() -> Result<()>) -> Result<File> {
        let file = fs_err::File::create(self.path(key).with_extension("lock"))?.into_parts().0;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => on_wait().and_then(|()| Ok(file.lock()?))?,
            // Where locks fail, two may compile the same object, and both are right.
            Ok(()) | Err(TryLockError::Error(_)) => {}
        }
        Ok(file)
    }

    /// `None` if it is absent or damaged.
    pub(super) fn get(&self, key: &str) -> Option<Stored> {
        let mut bytes = std::fs::read(self.path(key)).ok()?;
        let end = bytes.iter().position(|byte| *byte == b'\n')?;
        let stored: Stored = serde_json::from_slice(bytes.drain(..=end).as_slice()).ok()?;
        (crc32fast::hash(&bytes) == stored.checksum).then_some(Stored { object: bytes, ..stored })
    }

    pub(super) fn put(&self, key: &str, stored: &Stored) -> Result<()> {
        let head = serde_json::to_vec(stored).expect("it is plain data");
        write_whole(&self.path(key), [&head[..], b"\n", &stored.object].concat())
    }

    /// Call it while no build runs.
    pub fn keep_only(&self, keys: &HashSet<String>) -> Result<()> {
        children(self.0)
            .iter()
            .filter(|file| !keys.contains(&name_of(file)))
            .try_for_each(|it| remove_file(it))
    }
}
