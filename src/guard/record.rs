//! What a backend tells the guard of its build.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cause::Cause;

/// A command that a cell's result comes from, whether it ran for this cell or an earlier one.
#[derive(Clone, Debug)]
pub struct Command {
    /// A compile's source, or another command's output.
    pub file: PathBuf,
    pub role: Role,
    pub words: Vec<String>,
    /// Python's main headers and the project's own, in the order of reading. Empty unless it read Python's.
    pub headers: Vec<PathBuf>,
}

/// What a command does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Compile,
    Link,
    /// Anything that the project has asked for.
    Custom,
}

/// An object that a cell needs, whether it compiles it or reuses it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compile {
    /// The user's own file.
    pub source: PathBuf,
    /// The source and the object, by names that are the same for every interpreter and lane.
    pub name: String,
    pub output: String,
    /// The same for two compiles only if they give the same object.
    pub key: String,
    pub content: Content,
    /// Whether a later run could have the same object without compiling.
    pub is_lasting: bool,
    pub uses_python: bool,
    /// The names of the headers through which it reached Python's, if they are known.
    pub way_to_python: Vec<String>,
    /// If not, `uses_python` is a guess.
    pub are_headers_known: bool,
    /// How long it took the last time.
    pub took: Duration,
}

/// What tells one compile of a source from another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Content {
    Shared(SharedContent),
    /// The launcher cannot share it, and this is why no earlier object would do.
    Unshared(Cause),
}

/// Enough of what a launcher's key was made from to say why another differs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SharedContent {
    pub compiler: String,
    pub options: Vec<String>,
    pub macros: Vec<String>,
    /// Of the files that it read, other than the system's, by their neutral names.
    pub checksums: BTreeMap<String, u32>,
}

impl Compile {
    /// The neutral name of a tree.
    pub const TREE: &str = "/whlfactory/";

    pub fn is_generated(name: &str) -> bool {
        name.starts_with(Self::TREE)
    }

    /// Leaves out the checksums that would take much room and explain nothing: a binding's, and the project's own files'.
    pub fn for_storage(mut self) -> Self {
        if let Content::Shared(content) = &mut self.content {
            content.checksums.retain(|name, _| Self::is_generated(name) && !self.uses_python);
        }
        self
    }
}

/// A file or a crate that compiles again, although only the interpreter has changed.
pub struct Recompile {
    /// As the user knows it.
    pub name: String,
    pub sources: Vec<PathBuf>,
    pub uses_python: bool,
    pub cause: Cause,
    /// How long it took the last time.
    pub took: Duration,
}
