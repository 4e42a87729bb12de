//! Takes cells through the steps, under one budget of jobs.
//!
//! `start` does what happens once, and `schedule` is the only loop. A cell then moves one way, as values:
//! `Cell → Built → Staged → Packed → Delivered`. Each step is a file, and holds only the services that it uses.

mod audit;
mod build;
mod deliver;
mod describe;
mod identity;
mod journal;
mod lane;
mod later;
mod libraries;
mod options;
mod pack;
mod prepare;
mod provenance;
mod providers;
mod record;
mod report;
mod schedule;
mod sdk;
mod stage;
mod start;
mod task;
mod test;

pub use options::RunOptions;
pub use report::{CellReport, Report, Status, Tested};
pub use start::build;
