//! What one cell asks of the cargo backend.

use super::cell::Inputs;
use super::tag::Tag;
use crate::backend::cargo::Options;
use crate::error::{Error, Result};

/// What `wheel.py-api` is when the recipe does not say.
pub fn py_api(_: &Inputs) -> Result<String> {
    Ok(String::new())
}

pub fn options(_: &Inputs, _: &Tag) -> Result<Options> {
    Err(Error::input("`backend: cargo` is not supported"))
}

/// Adds what the crate says of the wheel's files.
pub fn adapt_layout(_: &Inputs, _: &mut crate::stage::Layout) -> Result<()> {
    Ok(())
}
