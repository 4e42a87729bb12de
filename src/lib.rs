//! Builds a native project's whole matrix of Python wheels, compiling its core once.
//!
//! This library serves the `whlfactory` command and its tests. `ARCHITECTURE.md` is its map.

pub mod cli;

mod init;
mod release;
mod run;

mod plan;

mod backend;

mod audit;
mod emulation;
mod manylinux;
mod stage;

pub mod bundle;
mod outside;
pub mod wheel;

mod guard;
#[cfg(unix)]
mod launcher;

pub mod binary;
mod ninja;
mod project;
pub mod python;
pub mod toolchain;

mod fingerprint;
mod tree;
pub mod uv;

pub mod contents;
pub mod error;
pub mod event;
#[cfg(test)]
mod fuzz;
mod html;
pub mod platform;
mod system;

pub use stage::importable;
pub use system::{jobs, process, stamp, variables};
