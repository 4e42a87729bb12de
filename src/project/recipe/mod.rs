//! `whlfactory.yaml`: its keys, how its layers merge, and the placeholders in its text.
//!
//! This is a stored format with one JSON Schema, so it declares every backend's keys. Only the backends read them.

pub mod cargo;
mod expansion;
mod file;
mod json_schema;
mod merge;
mod mode;
mod schema;
pub mod targets;
mod text;
mod yaml;

pub use file::{FILE_NAME, RecipeFile};
pub use mode::Mode;
pub use schema::{Backend, Flavour, Forward, Gpu, GpuToolkit, Layer, Level, Recipe, Shortfall, StageRule};
pub use text::{Placeholders, Text};
