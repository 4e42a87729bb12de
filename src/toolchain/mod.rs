//! Finds the programs and toolkits that a build needs.

pub mod gpu;
