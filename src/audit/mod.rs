//! Finds what would make a wheel fail on its users' machines, although it works on this one.
//!
//! The build and `verify` share these checks. None of them runs the wheel's code.

mod binary;
pub mod entry_points;
pub mod limited_api;
mod links;
pub mod options;
pub mod paths;
mod portability;
mod report;
mod stable_abi;
mod suffixes;
mod tags;

pub use binary::Binary;
pub use report::{Report, SHOWN, finding};
pub use suffixes::check_suffixes;
pub use tags::Promise;

/// `binaries` are all that the wheel has for one kind of machine. `is_ours` says that whlfactory builds or built it.
pub fn check_binaries(binaries: &[&Binary], promise: &Promise, is_ours: bool, report: &mut Report) {
    tags::check(binaries, promise, report);
    portability::check(binaries, report);
    links::check(binaries, is_ours, report);
}
