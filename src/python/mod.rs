//! Finds, probes and fetches interpreters, and makes their environments.

mod environment;
mod fetch;
mod finder;
mod hints;
mod imports;
mod interpreter;
mod metadata;
mod mirror;
mod places;
mod request;
mod slot;
mod suffix;

pub use environment::Environment;
pub use finder::Finder;
pub use hints::CMakeHints;
pub use imports::import_modules;
pub use interpreter::{Implementation, Interpreter};
pub use metadata::{BuildSystem, prepare_metadata};
pub use request::Request;
pub use slot::{BuildEnvironment, Slot};
pub use suffix::versioned_suffix;
