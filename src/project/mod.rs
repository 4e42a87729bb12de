//! Reads a project into plain types: its folder or sdist, its recipe and its `pyproject.toml`.

pub mod cibuildwheel;
mod copy;
mod excerpt;
mod open;
mod pyproject;
pub mod recipe;
pub mod sdist;

pub use copy::{Copy, CopyRules, Needs};
pub use open::Project;
pub use pyproject::{OWN_BUILD_SYSTEM, Pyproject};
pub use sdist::is_sdist;
