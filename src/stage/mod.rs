//! Decides a cell's contents.

pub mod runtime;
