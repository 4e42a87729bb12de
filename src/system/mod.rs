//! The machine that whlfactory runs on: processes, files, variables, the job budget and cancellation.

pub(crate) mod alias;
pub(crate) mod cancel;
pub(crate) mod disk;
pub(crate) mod files;
pub mod jobs;
pub(crate) mod jobserver;
pub(crate) mod limits;
pub(crate) mod memory;
pub mod process;
pub(crate) mod script;
#[cfg(unix)]
pub(crate) mod socket;
pub mod stamp;
pub(crate) mod store;
pub(crate) mod suffix;
pub mod temporary;
pub mod variables;
pub(crate) mod walk;
pub(crate) mod work_folder;
