//! Windows has no launcher. Ninja runs its commands as they are, and takes all the jobs that it can use.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::CmakeBuild;
use crate::backend::{Compiler, Ran, Served};
use crate::error::Result;
use crate::ninja::{EdgeId, Graph, Kind, Status};
use crate::system::jobs::Permits;
use crate::system::process::Process;

/// Stands in for the launcher of one cell's build.
pub struct Launcher<'a>(&'a CmakeBuild<'a>);

impl<'a> Launcher<'a> {
    pub fn new(cell: &'a CmakeBuild<'a>) -> Result<Self> {
        cell.enter_history();
        Ok(Self(cell))
    }

    pub fn configure_variables(&self) -> Result<Vec<(&'static str, PathBuf)>> {
        Ok(Vec::new())
    }

    pub fn install_path(&self) -> Option<&Path> {
        None
    }

    pub fn learn_build(&mut self, _: &BTreeMap<String, Compiler>, _: bool) -> Result<()> {
        Ok(())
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
        ninja: impl Fn() -> Process,
        targets: &[String],
        permits: &mut Permits,
        mut on_line: impl FnMut(&str),
    ) -> Result<Result<()>> {
        let cell = self.0;
        let jobs = permits.jobs().limit();
        let ninja = ninja().args(["-j", &jobs.to_string()]).args(&cell.options.ninja_arguments);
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

    pub fn served(&self) -> BTreeMap<PathBuf, Served> {
        BTreeMap::new()
    }

    /// Nothing sees a file between two commands. So a link counts as touched if custom code has run after it.
    pub fn untouched_outputs(&self, graph: &Graph) -> HashSet<EdgeId> {
        let all = 0..graph.edges.len();
        let before_custom = graph.upstream(all.clone().filter(|id| graph.edges[*id].runs_custom_code()));
        all.filter(|id| graph.edges[*id].kind != Kind::Link || before_custom.binary_search(id).is_err())
            .collect()
    }

    pub fn read_by_nested(&self) -> BTreeSet<PathBuf> {
        BTreeSet::new()
    }

    pub fn finish(self, _: &[&String], by_ninja: Vec<Ran>) -> Result<Vec<Ran>> {
        self.0.leave_history()?;
        Ok(by_ninja)
    }
}
