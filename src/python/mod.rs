//! Finds, probes and fetches interpreters, and makes their environments.

mod disguise;
mod emulated;
mod environment;
mod fetch;
mod finder;
mod foreign;
mod hints;
mod imports;
mod interpreter;
mod metadata;
pub mod mirror;
mod places;
#[cfg(windows)]
mod registry;
mod request;
mod slot;
mod suffix;
mod target;
pub(crate) mod template;
mod windows_header;

pub use emulated::{Emulated, Emulator};
pub use environment::Environment;
pub use finder::Finder;
pub use hints::CMakeHints;
pub use imports::{EntryPoint, Installed, import_modules, load_entry_points};
pub use interpreter::{Implementation, Interpreter};
pub use metadata::{BuildSystem, prepare_metadata};
pub use request::Request;
pub use slot::{BuildEnvironment, Slot};
pub use suffix::versioned_suffix;
