//! The objects of a run's trees, by their keys.

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::system::files::{children, name_of, remove_file, write_whole};

/// Folders in which each file is a line of JSON and then an object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Store {
    /// The flavour's. It gets every object that its cells use, so that it needs no other tree later.
    pub own: PathBuf,
    /// Those of the run's other flavours.
    pub others: Vec<PathBuf>,
    /// One for the whole run.
    pub locks: PathBuf,
}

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

    /// `None` if it is absent or damaged.
    pub(super) fn read(file: &Path) -> Option<Self> {
        let mut bytes = std::fs::read(file).ok()?;
        let end = bytes.iter().position(|byte| *byte == b'\n')?;
        let stored: Self = serde_json::from_slice(bytes.drain(..=end).as_slice()).ok()?;
        (crc32fast::hash(&bytes) == stored.checksum).then_some(Self { object: bytes, ..stored })
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let head = serde_json::to_vec(self).expect("it is plain data");
        [&head[..], b"\n", &self.object].concat()
    }
}

impl Store {
    /// Holds a key until the result is dropped, or the process dies.
    pub(super) fn lock(&self, key: &str, on_wait: impl FnOnce() -> Result<()>) -> Result<File> {
        let file = fs_err::File::create(self.locks.join(key))?.into_parts().0;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                on_wait()?;
                file.lock()?;
            }
            // Where locks fail, two may compile the same object, and both are right.
            Ok(()) | Err(TryLockError::Error(_)) => {}
        }
        Ok(file)
    }

    pub(super) fn get(&self, key: &str) -> Option<Stored> {
        let of_other = |folder: &PathBuf| {
            let stored = Stored::read(&folder.join(key))?;
            // Without the link, a later run only compiles more.
            let _ = std::fs::hard_link(folder.join(key), self.own.join(key));
            Some(stored)
        };
        Stored::read(&self.own.join(key)).or_else(|| self.others.iter().find_map(of_other))
    }

    pub(super) fn put(&self, key: &str, stored: &Stored) -> Result<()> {
        write_whole(&self.own.join(key), stored.to_bytes())
    }

    /// Removes all other objects from a flavour's folder. Call it while no build runs.
    pub fn keep_only(folder: &Path, keys: &HashSet<String>) -> Result<()> {
        for file in children(folder) {
            if !keys.contains(&name_of(&file)) {
                remove_file(&file)?;
            }
        }
        Ok(())
    }
}
