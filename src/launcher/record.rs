//! What the launcher tells of one command.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::identity::Identity;

/// One compile, link or custom command.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// The compiler's arguments. A shell command has none.
    pub words: Vec<String>,
    /// Where it ran. The other paths are absolute.
    pub folder: PathBuf,
    /// Empty for a link.
    pub sources: Vec<PathBuf>,
    pub output: PathBuf,
    /// The same, by names that are the same for every interpreter.
    pub neutral_sources: Vec<String>,
    pub neutral_output: String,
    pub links: bool,
    pub compiler: Option<Identity>,
    pub sharing: Sharing,
    /// The source and its headers. Empty if it was not preprocessed.
    pub read: Vec<PathBuf>,
    /// The names of the headers through which it reached Python's.
    pub way_to_python: Option<Vec<String>>,
    /// Whether the assembler may have read a file that `read` lacks.
    pub has_hidden_input: bool,
    /// Whether its result depends on the tree's path.
    pub names_tree: bool,
    /// The key under which the store has its object, once it has ended.
    pub stored_as: Option<String>,
    /// Whether its object has come from ccache or sccache.
    pub is_cached: bool,
    /// Whether it is rustc's compile of a crate.
    pub is_crate: bool,
    /// Whether another launcher's command has started it.
    pub is_nested: bool,
}

impl Record {
    pub fn is_custom(&self) -> bool {
        self.sources.is_empty() && !self.links
    }
}

/// Whether other cells can have an object too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Sharing {
    Shared(Parts),
    /// With the reason.
    Unshared(String),
    /// It cannot be preprocessed, so the compile will most likely fail too.
    #[default]
    Broken,
}

/// A key, and enough of what it was made from to say why another differs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parts {
    pub key: String,
    pub compiler: String,
    pub options: Vec<String>,
    pub macros: Vec<String>,
    /// Of the files that it read, other than the system's.
    pub checksums: BTreeMap<String, u32>,
}
