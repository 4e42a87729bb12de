//! Writes a first recipe for a project.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

pub fn init(_: &Path) -> Result<PathBuf> {
    Err(Error::input("`init` is not supported"))
}
