//! What a thin wheel records of its library wheel, so that a pair from different builds can be told.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The file `library-wheel.json` of a thin wheel's dist-info folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LibraryRecord {
    /// The library wheel's file name.
    pub wheel: String,
    /// The SHA-256 of each file that it takes from there, as RECORD spells it, by its path under that wheel's
    /// one folder.
    pub files: BTreeMap<String, String>,
}

impl LibraryRecord {
    pub const FILE: &str = "library-wheel.json";

    /// A library wheel's one folder, from its file name or stem.
    pub fn folder_of(wheel: &str) -> &str {
        wheel.split('-').next().unwrap_or(wheel)
    }

    /// Where the library wheel has one of `files`.
    pub fn place(&self, path: &str) -> String {
        format!("{}/{path}", Self::folder_of(&self.wheel))
    }
}
