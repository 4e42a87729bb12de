//! Reads what a maturin project says of itself.

use std::path::Path;

use toml::Table;

use super::{Pyproject, Recipe};
use crate::error::Result;

/// `[project]`, with the fields that a crate leaves to `Cargo.toml`.
pub fn complete_project(
    table: Option<Table>,
    _: &Pyproject,
    _: &Recipe,
    _: &Path,
    _: &super::Placeholders,
) -> Result<Option<Table>> {
    Ok(table)
}
