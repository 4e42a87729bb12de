//! Finds the programs and toolkits that a build needs.

pub mod gpu;

mod tools;

pub use tools::{Tool, Tools};
