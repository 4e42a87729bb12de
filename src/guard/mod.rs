//! The verdict on a switch of interpreter: that the core stays built, and that nothing stale ships.
//!
//! It is a function of the graph, the dependency log and the dry run. It runs nothing and writes nothing.

mod cause;
mod needless;
mod stale;

pub use needless::{History, Past, Policy, Switch, is_unity, uses_python};
pub use stale::{OnePython, check_rebuilt};
