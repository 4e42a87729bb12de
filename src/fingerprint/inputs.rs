//! Remembers single files and folders, so as to tell later which have changed, whatever their times say.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{Headers, Reason, headers_under, key};
use crate::system::files::children;
use crate::system::stamp::{Stamp, digest, file_digest};

const SMALL: u64 = 4 << 20;

/// Files as they were when something read them.
pub type Ledger = BTreeMap<PathBuf, Seen>;

/// A file at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    pub stamp: Stamp,
    pub digest: Option<String>,
}

/// What has happened to a file since it was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    None,
    /// Written again with the same bytes.
    Touched,
    Content,
}

/// Which files are read, so that a later rewrite can be told from a change. The others go by their stamp.
#[derive(Clone, Copy)]
pub enum Reading {
    Never,
    /// Large files are libraries and data.
    Small,
    Always,
}

/// The time, as stamps give it.
pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64
}

impl Seen {
    /// `None` unless it is a file.
    pub fn of(path: &Path, reading: Reading) -> Option<Self> {
        let stamp = Stamp::of(path)?;
        if !path.is_file() {
            return None;
        }
        // A second write within one tick would leave the same stamp.
        let age = now() - stamp.changed;
        if age >= 0 {
            std::thread::sleep(Duration::from_nanos((stamp.tick() - age).max(0) as u64));
        }
        let digest = match reading {
            Reading::Never => None,
            Reading::Small if stamp.size > SMALL => None,
            Reading::Small | Reading::Always => file_digest(path).ok(),
        };
        Some(Self { stamp, digest })
    }

    pub fn change(&self, path: &Path) -> Change {
        let Some(now) = Stamp::of(path) else { return Change::Content };
        if now == self.stamp {
            return Change::None;
        }
        let has_same_bytes =
            now.size == self.stamp.size && self.digest.is_some() && self.digest == file_digest(path).ok();
        if has_same_bytes { Change::Touched } else { Change::Content }
    }

    /// From now on the file counts as changed, whatever it holds.
    pub fn distrust(&mut self) {
        self.digest = None;
        self.stamp.changed = 0;
    }
}

/// The files and folders that some result was made from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inputs {
    pub files: Ledger,
    /// Files that were looked for in vain.
    absent: BTreeSet<PathBuf>,
    /// A digest of the names in each folder.
    listings: BTreeMap<PathBuf, String>,
    /// A digest of the names of the headers under each folder.
    include_folders: BTreeMap<PathBuf, String>,
    /// Why the result cannot be trusted even if all of these are unchanged.
    pub doubt: Option<Reason>,
}

impl Inputs {
    pub fn add_file(&mut self, path: &Path, reading: Reading) {
        if self.files.contains_key(path) {
            return;
        }
        if let Some(seen) = Seen::of(path, reading) {
            self.files.insert(path.to_owned(), seen);
        } else {
            self.absent.insert(path.to_owned());
        }
    }

    pub fn add_listing(&mut self, folder: &Path) {
        self.listings.entry(folder.to_owned()).or_insert_with(|| names_in(folder));
    }

    /// `headers` are what `headers_under` found there before the build.
    pub fn add_include_folder(&mut self, folder: &Path, headers: &Headers) {
        self.include_folders.insert(folder.to_owned(), key(headers));
    }

    /// A file, or the files and listings of a folder, as far as `wanted` leads. It need not exist.
    pub fn add_all_under(&mut self, path: &Path, wanted: impl Fn(&Path) -> bool) {
        if wanted(path) && !path.exists() {
            self.add_listing(path);
            self.add_file(path, Reading::Never);
        }
        let walk = WalkDir::new(path).follow_links(true).into_iter();
        for entry in walk.filter_entry(|entry| wanted(entry.path())).flatten() {
            if entry.file_type().is_dir() {
                self.add_listing(entry.path());
            } else {
                self.add_file(entry.path(), Reading::Never);
            }
        }
    }

    /// What was written after `start` may have come too late for the build, so it counts as changed.
    pub fn distrust_since(&mut self, start: i64, among: impl Fn(&Path) -> bool) {
        for (path, seen) in &mut self.files {
            if seen.stamp.changed > start && among(path) {
                seen.distrust();
            }
        }
        for (folder, names) in &mut self.listings {
            if Stamp::of(folder).is_some_and(|stamp| stamp.changed > start) && among(folder) {
                names.clear();
            }
        }
    }

    /// A file that `distrust_since` has found written.
    pub fn first_distrusted(&self) -> Option<&PathBuf> {
        self.files.iter().find(|(_, seen)| seen.stamp.changed == 0).map(|(path, _)| path)
    }

    pub fn merge(&mut self, other: Self) {
        self.files.extend(other.files);
        self.absent.extend(other.absent);
        self.listings.extend(other.listings);
        self.include_folders.extend(other.include_folders);
        self.doubt = self.doubt.take().or(other.doubt);
    }

    pub fn are_current(&self) -> bool {
        self.first_change().is_none()
    }

    pub fn first_change(&self) -> Option<Reason> {
        if let Some(doubt) = &self.doubt {
            return Some(doubt.clone());
        }
        for (path, seen) in &self.files {
            if seen.change(path) == Change::Content {
                return Some(if path.exists() {
                    Reason::Edited(path.clone())
                } else {
                    Reason::Removed(path.clone())
                });
            }
        }
        if let Some(path) = self.absent.iter().find(|path| path.is_file()) {
            return Some(Reason::Added(path.clone()));
        }
        for (folder, names) in &self.listings {
            if names_in(folder) != *names {
                return Some(Reason::Edited(folder.clone()));
            }
        }
        for (folder, headers) in &self.include_folders {
            if key(&headers_under(folder, |_| false)) != *headers {
                return Some(Reason::Edited(folder.clone()));
            }
        }
        None
    }
}

/// A digest of the names in a folder.
fn names_in(folder: &Path) -> String {
    digest(Vec::from_iter(children(folder).iter().map(|path| path.as_os_str().as_encoded_bytes())).join(&0))
}
