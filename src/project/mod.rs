//! Reads a project into plain types: its folder or sdist, its recipe and its `pyproject.toml`.

mod copy;
mod excerpt;
mod open;
mod pyproject;
pub mod recipe;
mod sdist;

pub use copy::{Copy, CopyRules};
pub use open::Project;
pub use pyproject::Pyproject;
pub use sdist::is_sdist;
