//! The `whlfactory` command, run as users run it.

mod bad_input;
mod cargo;
mod cross;
pub mod distributed;
mod github;
mod gpu;
mod guard;
pub mod harness;
mod init;
mod installing;
mod matrix;
mod provenance;
mod real_projects;
mod resume;
mod safety;
mod scikit_build;
mod sdk;
mod settings;
mod sources;
mod staging;
mod staleness;
mod windows_host;
mod workflows;
