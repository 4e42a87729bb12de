//! The cargo backend.

use serde::Serialize;

use super::{Built, Job};
use crate::error::{Error, Result};
use crate::jobs::Slots;

#[derive(Debug, Serialize)]
pub struct Options {
    pub build_type: String,
}

pub fn build(_: &Options, _: &Job, _: &mut Slots) -> Result<Built> {
    Err(Error::input("`backend: cargo` is not supported"))
}
