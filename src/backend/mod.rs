//! Builds a cell in a tree, and says what it made.

pub mod cmake;
mod strays;
mod tree;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
pub use tree::{Claim, Tree};

use crate::ledger::Inputs;

#[derive(Debug, Default)]
pub struct Built {
    /// The shared libraries, modules and programs in the tree.
    pub linked: Vec<PathBuf>,
    /// The commands that ran.
    pub commands: Vec<Ran>,
    pub summary: Summary,
    /// The files outside the tree, and the variables, that the result depends on.
    pub inputs: Inputs,
}

#[derive(Clone, Debug)]
pub struct Ran {
    /// A compile's source, or another command's output.
    pub file: PathBuf,
    pub is_compile: bool,
    pub start: Instant,
    pub took: Duration,
}

/// What the report says of a build.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub compiled: usize,
    pub reused: usize,
    /// By language.
    pub compilers: BTreeMap<String, Compiler>,
    pub options: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compiler {
    pub path: PathBuf,
    pub id: String,
    pub version: String,
}
