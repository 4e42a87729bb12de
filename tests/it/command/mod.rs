//! The `whlfactory` command, run as users run it.

mod bad_input;
mod gpu;
mod guard;
mod harness;
mod matrix;
mod real_projects;
mod resume;
mod safety;
mod scikit_build;
mod settings;
mod staging;
mod staleness;
