//! Takes cells through the steps, under one budget of jobs.
//!
//! `start` does what happens once. `schedule` then gives each cell a `worker`, which moves it one way as the
//! `coordinator` orders: `Cell → Built → Staged → Packed → Delivered`. Each step is a file, and holds only the services
//! that it uses.

mod abi3;
mod audit;
mod build;
mod candidate;
mod commands;
mod coordinator;
mod deliver;
mod describe;
mod finished;
mod identity;
mod journal;
mod lane;
mod lanes;
mod libraries;
mod library_wheel;
mod options;
mod outside;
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
mod sources;
mod stage;
mod start;
mod supplies;
mod symbols;
mod task;
mod test;
mod traces;
mod width;
mod witness;
mod worker;

pub use finished::{Finished, FinishedTester, Verdict, platform_lack};
pub use journal::LaneSpan;
pub use options::RunOptions;
pub use report::{CellReport, Report, Status, Tested};
pub use start::build;
