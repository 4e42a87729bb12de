//! Builds a cell in a tree, and says what it made.

pub mod cargo;
pub mod cmake;
mod job;
pub mod sources;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use crate::tree::{Claim, Tree};
pub use job::{BuildTools, Job};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::fingerprint::Inputs;
use crate::system::jobs::Permits;

/// What one cell asks of its backend.
#[derive(Debug, Serialize)]
pub enum Options {
    Cmake(Box<cmake::Options>),
    Sources(Box<sources::Options>),
    Cargo(Box<cargo::Options>),
}

impl Options {
    pub fn cmake(&self) -> Option<&cmake::Options> {
        match self {
            Self::Cmake(options) => Some(options),
            Self::Sources(options) => Some(&options.cmake),
            Self::Cargo(_) => None,
        }
    }

    /// `Release`, `Debug`, `RelWithDebInfo`, or one of the project's own.
    pub fn build_type(&self) -> &str {
        match self {
            Self::Cmake(options) => &options.build_type,
            Self::Sources(options) => &options.cmake.build_type,
            Self::Cargo(options) => &options.build_type,
        }
    }

    /// Removes what a resumed run must make again. Call it before anything of the run writes to the tree.
    pub fn clear(&self, tree: &Tree) -> Result<()> {
        match self {
            Self::Cmake(_) | Self::Sources(_) => cmake::clear(tree),
            Self::Cargo(_) => Ok(()),
        }
    }

    /// Leaves the cell's files in `job.installed`.
    pub fn build(&self, job: &Job, permits: &mut Permits) -> Result<Built> {
        match self {
            Self::Cmake(options) => cmake::build(options, job, permits),
            Self::Sources(options) => sources::build(options, job, permits),
            Self::Cargo(options) => cargo::build(options, job, permits),
        }
    }
}

#[derive(Debug, Default)]
pub struct Built {
    /// The modules, programs and libraries in the tree, with the static and import libraries.
    pub linked: Vec<PathBuf>,
    /// More places where the libraries that it links may be, which no binary names.
    pub library_folders: Vec<PathBuf>,
    /// The commands that ran.
    pub commands: Vec<Ran>,
    /// Every compile and link that the result comes from, whether it ran for this cell or an earlier one.
    pub command_lines: Vec<CommandLine>,
    pub summary: Summary,
    /// The files outside the tree that the result depends on.
    pub inputs: Inputs,
}

#[derive(Clone, Debug)]
pub struct CommandLine {
    /// A compile's source, or a link's output.
    pub file: PathBuf,
    pub is_link: bool,
    pub words: Vec<String>,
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
