//! The backends' use of the launcher: one `Sharing` for the run, and a `Session` for each cell's build.

#[cfg(unix)]
mod recompiles;
#[cfg_attr(unix, path = "run.rs")]
#[cfg_attr(windows, path = "absent.rs")]
mod run;
#[cfg(unix)]
mod session;

pub use run::Sharing;
#[cfg(unix)]
pub use session::{MOST_WAITING, Session, Setup};
