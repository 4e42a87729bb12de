//! Copies of a project's files as they were before a build.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use crate::error::Result;
use crate::fingerprint::Snapshot;
use crate::system::files::{set_modified, write_whole};
use crate::system::stamp::digest;

/// A project may hold gigabytes of data. The smallest files are kept first, since builds patch sources.
const MOST_BYTES: u64 = 256 << 20;

/// The copies, one after another in a temporary file.
#[derive(Default)]
pub struct Originals {
    pack: Option<File>,
    /// The offset and the length of each, by its digest.
    places: HashMap<String, (u64, u64)>,
    length: u64,
}

impl Originals {
    /// Adds the files of a snapshot that has just been taken.
    pub fn add(&mut self, project: &Snapshot) -> Result<()> {
        let pack = match &mut self.pack {
            Some(pack) => pack,
            None => self.pack.insert(tempfile::tempfile()?),
        };
        pack.seek(SeekFrom::End(0))?;
        let mut files = Vec::from_iter(project.files());
        files.sort_by_key(|(_, seen)| seen.stamp.size);
        for (path, seen) in files {
            if self.length + seen.stamp.size > MOST_BYTES {
                break;
            }
            if seen.digest.as_ref().is_none_or(|known| self.places.contains_key(known)) {
                continue;
            }
            let Ok(bytes) = std::fs::read(path) else { continue };
            pack.write_all(&bytes)?;
            self.places.insert(digest(&bytes), (self.length, bytes.len() as u64));
            self.length += bytes.len() as u64;
        }
        Ok(())
    }

    pub fn has(&self, project: &Snapshot, path: &Path) -> bool {
        self.place(project, path).is_some()
    }

    /// Writes a file as the snapshot has it. The copy must be here.
    pub fn restore(&self, project: &Snapshot, path: &Path) -> Result<()> {
        let (offset, length) = self.place(project, path).expect("the caller has asked for it");
        let mut pack = self.pack.as_ref().expect("it has a copy");
        let mut bytes = Vec::new();
        pack.seek(SeekFrom::Start(offset))?;
        pack.take(length).read_to_end(&mut bytes)?;
        write_whole(path, bytes)?;
        #[cfg(unix)]
        if project.is_executable(path) {
            fs_err::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        }
        let seen = project.file(path).expect("it has a copy");
        Ok(set_modified(path, seen.stamp.modified_time())?)
    }

    fn place(&self, project: &Snapshot, path: &Path) -> Option<(u64, u64)> {
        self.places.get(project.file(path)?.digest.as_ref()?).copied()
    }
}
