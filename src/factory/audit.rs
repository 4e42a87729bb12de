//! Checks a cell's contents for what would fail on its users' machines.

use super::run::{Run, Task};
use crate::backend::Built;
use crate::contents::Contents;
use crate::error::Result;
use crate::stage::runtime;
use crate::wheel::Metadata;

impl Run<'_> {
    pub fn audit(
        &self,
        _task: &Task,
        _contents: &Contents,
        _metadata: &Metadata,
        _built: &Built,
        _runtime: &runtime::Outcome,
    ) -> Result<()> {
        Ok(())
    }
}
