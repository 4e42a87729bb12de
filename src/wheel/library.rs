//! What a thin wheel records of its library wheel, so that a pair from different builds can be told.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The file `library-wheel.json` of a thin wheel's dist-info folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LibraryRecord {
    /// The library wheel's file name.
    pub wheel: String,
    /// The SHA-256 of each file that it takes from there, as RECORD spells it, by its path.
    pub files: BTreeMap<String, String>,
}

impl LibraryRecord {
    pub const FILE: &str = "library-wheel.json";
}
