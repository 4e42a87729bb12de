//! Whole runs: the matrix, its flavours, its launchers and its interruptions.

mod distributed_needs_launchers;
mod gpu;
mod matrix;
mod needs_windows;
mod safety;
mod signals;
