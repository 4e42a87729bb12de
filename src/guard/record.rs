//! What a backend tells the guard of its build.

use std::path::PathBuf;
use std::time::Duration;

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
