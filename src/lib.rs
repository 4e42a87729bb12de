//! Builds a native project's whole matrix of Python wheels, compiling its core once.
//!
//! This library serves the `whlfactory` command and its tests; it is not a stable interface.
//! A module imports only from the groups below its own.

pub mod cli;

mod factory;
mod release;

mod audit;

mod backend;
pub mod stage;
pub mod wheel;

mod guard;

pub mod binary;
mod ninja;
pub mod python;
mod recipe;
pub mod toolchain;

pub mod contents;
pub mod error;
pub mod event;
mod files;
mod fingerprint;
#[cfg(test)]
mod fuzz;
mod html;
pub mod jobs;
mod limits;
pub mod platform;
pub mod process;
pub mod stamp;
mod store;
pub mod uv;
pub mod variables;
