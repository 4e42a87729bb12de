//! Remembers files, so as to tell later which have changed, whatever their times say.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::stamp::{Stamp, digest, file_digest};

/// Larger files are libraries and data, and go by their stamp alone.
const READ_LIMIT: u64 = 4 << 20;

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

impl Seen {
    /// `None` unless it is a file. With `read`, a later rewrite can be told from a change.
    pub fn of(path: &Path, read: bool) -> Option<Self> {
        let stamp = Stamp::from(&std::fs::metadata(path).ok().filter(std::fs::Metadata::is_file)?);
        let digest = if read && stamp.size <= READ_LIMIT { file_digest(path).ok() } else { None };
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
    /// Digests, since a value may be a secret.
    variables: BTreeMap<String, Option<String>>,
}

impl Inputs {
    pub fn add_file(&mut self, path: &Path, read: bool) {
        if !self.files.contains_key(path) {
            self.files.extend(Seen::of(path, read).map(|seen| (path.to_owned(), seen)));
        }
    }

    pub fn add_variables(&mut self, names: impl IntoIterator<Item = String>) {
        // A shell sets these anew for every script.
        let lasting =
            names.into_iter().filter(|name| !matches!(name.as_str(), "_" | "PWD" | "OLDPWD" | "SHLVL"));
        self.variables.extend(lasting.map(|name| (name.clone(), value_of(&name))));
    }

    pub fn are_current(&self) -> bool {
        self.variables.iter().all(|(name, value)| value_of(name) == *value)
            && self.files.iter().all(|(path, seen)| seen.change(path) != Change::Content)
    }
}

fn value_of(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| digest(value.as_encoded_bytes()))
}
