//! The verdicts on a switch of interpreter: that the core stays built, and that nothing stale ships.
//!
//! They are functions of records that any backend can give. The guard runs nothing and writes nothing.

mod cause;
mod history;
mod needless;
mod policy;
mod record;
mod stale;

pub use cause::{Cause, INCLUDE_OPTIONS};
pub use history::{History, Subject};
pub use needless::{Unit, judge};
pub use policy::{Policy, enforce, source_of};
#[cfg(unix)]
pub use record::SharedContent;
pub use record::{Command, Compile, Content, Recompile, Role};
pub use stale::{check_one_python, check_rebuilt, include_folders};
