//! Windows has no launcher, so its cells share only what a tree keeps.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::tree::Tree;

/// Stands in for what a run's launchers have in common.
pub struct Stores;

impl Stores {
    pub fn open(_: &BTreeMap<String, Tree>) -> Self {
        Self
    }

    pub fn close(&self, _: bool) -> Result<()> {
        Ok(())
    }
}
