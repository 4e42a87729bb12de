//! Remembers the digests of large files from run to run, since hashing is most of a warm run's time.
//!
//! A digest is found by the file's path, device and stamp, which any write changes. Some file systems keep no change
//! time, so samples of the content count too.

use std::path::{Path, PathBuf};

use super::input::Input;
use super::stream::Digest;
use crate::fingerprint::key;
use crate::system::files::{self, children};
use crate::system::stamp::Stamp;

/// Smaller files are hashed in a few milliseconds.
const LEAST_SIZE: u64 = 4 << 20;
const SAMPLES: u64 = 16;
const SAMPLE_SIZE: u64 = 4096;
const MOST_KEPT: usize = 1000;

/// Where one file's digest is kept.
pub(super) struct Memo(PathBuf);

impl Memo {
    /// `None` for a file that is small, or so new that another write could leave it the same stamp.
    pub fn of(input: &Input, folder: &Path) -> Option<Self> {
        let Input::File { path, .. } = input else { return None };
        let size = input.size();
        if size < LEAST_SIZE {
            return None;
        }
        let state = input.settled_state()?;
        let starts = (0..SAMPLES).map(|at| (size - SAMPLE_SIZE) / (SAMPLES - 1) * at);
        let samples =
            starts.map(|start| Some(crc32fast::hash(&input.read(start, start + SAMPLE_SIZE).ok()?)));
        let samples: Vec<u32> = samples.collect::<Option<_>>()?;
        Some(Self(folder.join(key(&(path.to_string_lossy(), state, samples)))))
    }

    /// `None` if it is absent or damaged.
    pub fn recall(&self) -> Option<Digest> {
        let (digest, seal): (Digest, String) = files::load(&self.0)?;
        (seal == self.seal(&digest)).then_some(digest)
    }

    pub fn remember(&self, digest: &Digest) {
        // Without it, the next run hashes the file.
        let _ = files::save(&self.0, &(digest, self.seal(digest)));
    }

    pub fn forget(&self) {
        let _ = files::remove_file(&self.0);
    }

    fn seal(&self, digest: &Digest) -> String {
        key(&(files::name_of(&self.0), digest))
    }
}

/// Removes all but the newest.
pub(super) fn trim(folder: &Path) {
    let mut all = children(folder);
    all.sort_by_cached_key(|file| std::cmp::Reverse(Stamp::of(file).map(|stamp| stamp.modified)));
    for file in all.into_iter().skip(MOST_KEPT) {
        Memo(file).forget();
    }
}
