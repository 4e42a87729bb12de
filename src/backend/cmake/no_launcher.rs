//! Windows has no launcher. Ninja runs its commands as they are, and takes all the jobs that it can use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::CmakeBuild;
use crate::backend::{Compiler, Ran};
use crate::error::Result;
use crate::ninja::{EdgeId, Graph, Status};
use crate::system::jobs::Permits;
use crate::system::process::Process;

/// Stands in for the launcher of one cell's build.
pub struct Launcher<'a>(&'a CmakeBuild<'a>);

impl<'a> Launcher<'a> {
    pub fn new(cell: &'a CmakeBuild<'a>, _: &BTreeMap<String, Compiler>) -> Result<Self> {
        Ok(Self(cell))
    }

    pub fn command(&self, _: &Graph, _: EdgeId, _: &str) -> Option<String> {
        None
    }

    pub fn took(&self, _: &Path) -> Option<Duration> {
        None
    }

    pub fn rank(&self, _: &Path) -> Option<Duration> {
        None
    }

    pub fn run(
        &self,
        ninja: Process,
        targets: &[String],
        permits: &mut Permits,
        mut on_line: impl FnMut(&str),
    ) -> Result<Result<()>> {
        let (cell, jobs) = (self.0, permits.jobs().limit());
        let ninja = ninja.args(["-j", &jobs.to_string()]).args(&cell.options.ninja_arguments);
        permits.resize(jobs);
        let outcome = ninja.arg("--").args(targets).watch(cell.log, |line| {
            if let Some(Status { done, total, .. }) = Status::parse(line) {
                permits.resize((total.saturating_sub(done) as usize).clamp(1, jobs));
            }
            on_line(line);
        });
        permits.resize(1);
        Ok(outcome)
    }

    pub fn stored(&self) -> BTreeMap<PathBuf, String> {
        BTreeMap::new()
    }

    pub fn finish(self, _: &[&String], by_ninja: Vec<Ran>) -> Result<Vec<Ran>> {
        Ok(by_ninja)
    }
}
