//! The only place that starts other programs, and so the one that can stop them all.

mod command;
#[cfg(unix)]
mod foreground;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod group;
#[cfg(target_os = "linux")]
mod keeper;
mod log;
mod running;
pub(crate) mod secrets;
mod words;

pub use command::Process;
pub(crate) use command::TAIL;
#[cfg(unix)]
pub(crate) use foreground::{Captured, Foreground};
pub use log::Log;
pub use running::interrupt;
pub use words::windows_words;

pub use super::cancel::check_interrupt;
