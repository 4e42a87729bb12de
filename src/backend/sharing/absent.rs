//! Windows has no launcher, so its cells share only what a tree keeps.

use std::time::Duration;

use crate::backend::built::Built;
use crate::backend::request::Flavour;
use crate::error::{Error, Result};
use crate::guard::Policy;

/// Stands in for what a run's launchers have in common.
pub struct Sharing;

impl Sharing {
    pub const EXISTS: bool = false;

    pub fn open<'a>(_: impl Iterator<Item = &'a Flavour>) -> Self {
        Self
    }

    pub fn keying(&self) -> Duration {
        Duration::ZERO
    }

    pub fn settle(&self, _: &Flavour, _: usize, _: &Policy, _: &mut Built) -> Result<Vec<Error>> {
        Ok(Vec::new())
    }

    pub fn close(&self, _: bool) -> Result<()> {
        Ok(())
    }
}
