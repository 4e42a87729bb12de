//! Finds, probes and fetches interpreters, and makes their environments.

mod conda;
mod cross_environment;
mod cross_finder;
mod environment;
mod fetch;
mod finder;
mod foreign;
mod helper;
mod hints;
mod hooks;
mod imports;
mod interpreter;
pub mod mirror;
mod native_tools;
mod own_headers;
mod places;
mod probe;
#[cfg(windows)]
mod registry;
mod release;
mod request;
mod slot;
pub(crate) mod template;
mod wine;

pub(crate) use conda::Conda;
pub use environment::Environment;
pub(crate) use environment::Foreign;
pub(crate) use fetch::is_published;
pub use finder::Finder;
pub(crate) use foreign::loader_of;
pub(crate) use helper::{helper_environment, helper_python};
pub use hints::CMakeHints;
pub use hooks::{BuildSystem, declared_files, prepare_metadata};
pub(crate) use hooks::{Hooks, Next};
pub use imports::{EntryPoint, Installed, import_modules, load_entry_points, missing_module};
pub use interpreter::{Interpreter, versioned_suffix};
pub use release::Implementation;
pub(crate) use release::allows_series;
pub use request::Request;
pub use slot::{BuildEnvironment, Slot};
pub use wine::{Wine, WineEnvironment};
