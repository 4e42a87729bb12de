//! The sources backend.

use serde::Serialize;

use super::{Built, Job};
use crate::error::{Error, Result};
use crate::jobs::Slots;

#[derive(Debug, Serialize)]
pub struct Options {
    pub cmake: super::cmake::Options,
}

pub fn build(_: &Options, _: &Job, _: &mut Slots) -> Result<Built> {
    Err(Error::input("`backend: sources` is not supported"))
}
