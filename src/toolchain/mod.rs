//! Finds the programs and toolkits that a build needs.

pub mod gpu;

mod cross;
mod tools;

pub use cross::{Cross, runtime_folders};
pub use tools::{Tool, Tools};
