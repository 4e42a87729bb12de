//! The bytes of one member, read piece by piece. A file that changes meanwhile is an error.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::contents::{Entry, Source};
use crate::error::{Error, Result};
use crate::system::stamp::Stamp;

/// A file in one state, whatever its path: its device and its stamp.
pub(super) type FileState = (u64, Stamp);

/// The source of one member of an archive.
pub(super) enum Input {
    File { path: PathBuf, state: FileState },
    Bytes(Vec<u8>),
}

impl Input {
    pub fn of(entry: &Entry) -> Result<Self> {
        match &entry.source {
            Source::File(path) => Self::file(path),
            Source::Bytes(bytes) => Ok(Self::Bytes(bytes.clone())),
        }
    }

    pub fn file(path: &Path) -> Result<Self> {
        if !fs_err::metadata(path)?.is_file() {
            return Err(Error::step(format!("{} is not a regular file", path.display()))
                .hint("leave it out with `wheel.exclude`"));
        }
        Ok(Self::File { path: path.to_owned(), state: Stamp::with_device(path)? })
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::File { state, .. } => state.1.size,
            Self::Bytes(bytes) => bytes.len() as u64,
        }
    }

    /// The file's state, if it is old enough to stand for one content.
    pub fn settled_state(&self) -> Option<FileState> {
        let Self::File { state, .. } = self else { return None };
        state.1.is_settled().then_some(*state)
    }

    /// The file is opened for each piece, so that few are open at once.
    pub fn read(&self, start: u64, end: u64) -> Result<Vec<u8>> {
        match self {
            Self::Bytes(bytes) => Ok(bytes[start as usize..end as usize].to_vec()),
            Self::File { path, state } => {
                let mut file = fs_err::File::open(path)?;
                let mut piece = vec![0; (end - start) as usize];
                let outcome = file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut piece));
                if Stamp::of(path) != Some(state.1) {
                    return Err(self.changed());
                }
                outcome?;
                Ok(piece)
            }
        }
    }

    pub fn changed(&self) -> Error {
        let name = match self {
            Self::File { path, .. } => path.display().to_string(),
            Self::Bytes(_) => "a file".to_owned(),
        };
        Error::step(format!("{name} changed while it was being packed"))
            .hint("stop whatever writes to it, and run again")
    }
}
