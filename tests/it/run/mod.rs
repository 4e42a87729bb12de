//! Whole runs: the matrix, its flavours, its launchers and its interruptions.

mod abi3;
mod budget;
mod caches_needs_launchers;
mod describe;
mod distributed_needs_launchers;
mod gpu;
mod lanes;
mod library_wheel_needs_time;
mod matrix;
mod needs_windows;
mod safety;
mod sdist;
mod sharing;
mod signals;
mod symbols;
mod waiting;
