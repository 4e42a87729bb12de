//! What one cell asks of the sources backend.

use super::cell::Inputs;
use super::tag::Tag;
use crate::backend::sources::Options;
use crate::error::{Error, Result};

/// What `wheel.py-api` is when the recipe does not say.
pub fn py_api(_: &Inputs) -> Result<String> {
    Ok(String::new())
}

pub fn options(_: &Inputs, _: &Tag) -> Result<Options> {
    Err(Error::input("`backend: sources` is not supported"))
}
