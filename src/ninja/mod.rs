//! Reads what Ninja knows of a build tree: its graph, its two logs and its dry run.

mod command;
mod deps;
mod graph;
mod log;
mod manifest;
mod parser;
mod status;
mod syntax;

pub use graph::{Edge, EdgeId, FileId, Graph, Kind};
pub use log::BuildLog;
pub use manifest::Manifest;
pub use status::{STATUS_FORMAT, Status, parse_dry_run};
