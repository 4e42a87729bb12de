//! One digest of everything in a project's folder.
//!
//! CMake, generators and tests read files that no graph names, and globs pick up new ones, so all files count.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::backend::is_litter;
use crate::error::Result;
use crate::files;
use crate::ledger::{Ledger, Reading, Seen};
use crate::process::{Process, check_interrupt};
use crate::stamp::Stamp;

pub struct Sources {
    folder: PathBuf,
    left_out: Vec<PathBuf>,
    /// Where the digests of unchanged files are kept.
    memory: PathBuf,
    pub known: Ledger,
    /// Versions are often made from git's commit and tags.
    commit: String,
}

impl Sources {
    pub fn new(folder: &Path, left_out: Vec<PathBuf>, memory: PathBuf) -> Self {
        let git = Process::new("git").args(["describe", "--tags", "--long", "--always"]).current_dir(folder);
        let (known, commit) = (files::load(&memory).unwrap_or_default(), git.output().unwrap_or_default());
        Self { folder: folder.to_owned(), left_out, memory, known, commit }
    }

    pub fn digest(&mut self) -> Result<String> {
        let mut hasher = Sha256::new_with_prefix(&self.commit);
        let (mut now, mut learned) = (Ledger::new(), false);
        let walk = walkdir::WalkDir::new(&self.folder).follow_links(true).sort_by_file_name().into_iter();
        // What cannot be read cannot be built from either.
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || self.is_source(entry.path())).flatten() {
            check_interrupt()?;
            let path = entry.path();
            let Some(metadata) = std::fs::metadata(path).ok().filter(std::fs::Metadata::is_file) else {
                continue;
            };
            let known = self.known.get(path).filter(|seen| Some(seen.stamp) == Stamp::of(path)).cloned();
            learned |= known.is_none();
            let Some(seen) = known.or_else(|| Seen::of(path, Reading::Small)) else { continue };
            let content = seen.digest.clone().unwrap_or_else(|| format!("{:?}", seen.stamp));
            hasher.update(format!("{path:?} {content} {:?}\n", metadata.permissions()));
            now.extend(path.to_str().map(|_| (path.to_owned(), seen)));
        }
        self.known = now;
        if learned {
            files::save(&self.memory, &self.known)?;
        }
        Ok(hex::encode(hasher.finalize()))
    }

    fn is_source(&self, path: &Path) -> bool {
        !(self.left_out.iter().any(|other| other == path) || is_litter(path))
    }
}
