//! Builds a native project's whole matrix of Python wheels, compiling its core once.
//!
//! This library serves the `whlfactory` command and its tests; it is not a stable interface.

pub mod contents;
pub mod error;
pub mod event;
pub mod jobs;
pub mod platform;
pub mod process;
pub mod stamp;
pub mod store;
pub mod uv;
pub mod variables;

pub mod binary;

pub mod python;

pub mod toolchain;

pub mod stage;

pub mod wheel;
