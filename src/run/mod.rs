//! Takes cells through the steps, under one budget of jobs.
//!
//! `start` does what happens once. `schedule` then moves each cell one way, in the lane that the `board` gives it:
//! `Cell → Built → Staged → Packed → Delivered`. Each step is a file, and holds only the services that it uses.

mod audit;
mod board;
mod build;
mod commands;
mod coordinator;
mod coverable;
mod deliver;
mod describe;
mod held;
mod identity;
mod journal;
mod lane;
mod lanes;
mod later;
mod libraries;
mod library_wheel;
mod options;
mod pack;
mod prepare;
mod produce;
mod provenance;
mod providers;
mod record;
mod report;
mod schedule;
mod sdist;
mod sdk;
mod shell_test;
mod stage;
mod start;
mod supplies;
mod task;
mod test;
mod traces;
mod width;

pub use journal::{LaneSpan, LaneSpan as Stay};
pub use options::RunOptions;
pub use report::{CellReport, Report, Status, Tested};
pub use start::build;
