//! Remembers files, so as to tell later which have changed, whatever their times say.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::stamp::{Stamp, digest, file_digest};

const SMALL: u64 = 4 << 20;

pub type Ledger = BTreeMap<PathBuf, Seen>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seen {
    pub stamp: Stamp,
    pub digest: Option<String>,
}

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

impl Seen {
    /// `None` unless it is a file.
    pub fn of(path: &Path, reading: Reading) -> Option<Self> {
        let stamp = Stamp::of(path).filter(|_| path.is_file())?;
        let digest = match reading {
            Reading::Never => None,
            Reading::Small if stamp.size > SMALL => None,
            Reading::Small | Reading::Always => file_digest(path).ok(),
        };
        Some(Self { stamp, digest })
    }

    pub fn change(&self, path: &Path) -> Change {
        match Stamp::of(path) {
            Some(now) if now == self.stamp => Change::None,
            Some(now)
                if now.size == self.stamp.size
                    && self.digest.is_some()
                    && self.digest == file_digest(path).ok() =>
            {
                Change::Touched
            }
            _ => Change::Content,
        }
    }
}

/// The files and environment variables that some result was made from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inputs {
    pub files: Ledger,
    /// A digest of the names in each folder.
    listings: BTreeMap<PathBuf, String>,
    /// Digests, since a value may be a secret.
    variables: BTreeMap<String, Option<String>>,
    /// Whether there are others, which nobody has named.
    pub is_incomplete: bool,
}

impl Inputs {
    pub fn add_file(&mut self, path: &Path, reading: Reading) {
        if !self.files.contains_key(path) {
            self.files.extend(Seen::of(path, reading).map(|seen| (path.to_owned(), seen)));
        }
    }

    pub fn add_listing(&mut self, folder: &Path) {
        self.listings.entry(folder.to_owned()).or_insert_with(|| listing(folder));
    }

    /// A file, or the files and listings of a folder, as far as `wanted` leads.
    pub fn add_all_under(&mut self, path: &Path, wanted: impl Fn(&Path) -> bool) {
        let walk = walkdir::WalkDir::new(path).follow_links(true).into_iter();
        for entry in walk.filter_entry(|entry| wanted(entry.path())).flatten() {
            match entry.file_type().is_dir() {
                true => self.add_listing(entry.path()),
                false => self.add_file(entry.path(), Reading::Never),
            }
        }
    }

    pub fn add_variables(&mut self, names: impl IntoIterator<Item = String>) {
        // A shell sets these anew for every script.
        let lasting =
            names.into_iter().filter(|name| !matches!(name.as_str(), "_" | "PWD" | "OLDPWD" | "SHLVL"));
        self.variables.extend(lasting.map(|name| (name.clone(), value_of(&name))));
    }

    /// What was written during a build may have come too late for it, so it counts as changed.
    pub fn distrust_since(&mut self, start: std::time::SystemTime, among: impl Fn(&Path) -> bool) {
        for (_, seen) in
            self.files.iter_mut().filter(|(path, seen)| seen.stamp.modified_time() > start && among(path))
        {
            (seen.digest, seen.stamp.modified) = (None, 0);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.files.extend(other.files);
        self.listings.extend(other.listings);
        self.variables.extend(other.variables);
        self.is_incomplete |= other.is_incomplete;
    }

    pub fn are_current(&self) -> bool {
        !self.is_incomplete
            && self.variables.iter().all(|(name, value)| value_of(name) == *value)
            && self.listings.iter().all(|(folder, names)| listing(folder) == *names)
            && self.files.iter().all(|(path, seen)| seen.change(path) != Change::Content)
    }
}

fn listing(folder: &Path) -> String {
    digest(format!("{:?}", crate::files::children(folder)))
}

fn value_of(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| digest(value.as_encoded_bytes()))
}
