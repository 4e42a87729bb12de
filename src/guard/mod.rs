//! The verdict on a switch of interpreter: that the core stays built, and that nothing stale ships.
//!
//! It is a function of the graph, the dependency log and the dry run. It runs nothing and writes nothing.

mod cause;
mod needless;
mod policy;
mod stale;

pub use cause::INCLUDE_OPTIONS;
pub use needless::{History, Past, Switch, uses_python};
pub use policy::{Policy, enforce, is_kernel};
pub use stale::{OnePython, check_rebuilt, include_folders};
