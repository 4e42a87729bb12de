//! Projects that were written for other build backends.

mod cibuildwheel;
mod real_needs_sdists;
mod refusals;
pub mod scikit_build;
mod sdist_needs_time;
