//! The integration tests, in one program so that they link once. Their folders are those of `src`.
//!
//! A module whose name ends in `needs_GROUP` holds tests that need that group of tools; see docs/development.md.

mod architecture;
mod audit;
mod backend;
mod bundle;
mod cli;
mod emulation;
mod fingerprint;
mod guard;
mod harness;
mod manylinux;
mod outside;
mod plan;
mod project;
mod python;
mod release;
mod run;
mod stage;
mod style;
mod toolchain;
mod wheel;
