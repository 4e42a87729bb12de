//! Decides a cell's contents.
