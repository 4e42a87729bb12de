//! What the builds of a run have in common: one `Sharing` for the run, and a `Session` of the launcher for each cell.

mod run;
#[cfg(unix)]
mod session;
#[cfg_attr(unix, path = "stores.rs")]
#[cfg_attr(windows, path = "no_stores.rs")]
mod stores;

pub use run::Sharing;
#[cfg(unix)]
pub use session::{MOST_WAITING, Session, Setup};
