//! Runs Ninja on our copy of the manifest.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use super::CmakeBuild;
use crate::backend::Ran;
use crate::error::Result;
use crate::event::{Event, Step};
use crate::ninja::{BuildLog, EdgeId, Manifest, STATUS_FORMAT, Status, parse_dry_run};
use crate::system::jobs::Permits;
use crate::system::process::Process;

const MANIFEST: &str = "whlfactory.ninja";
/// How many lines of a failed command's output an error shows.
const FAILURE_LINES: usize = 50;

/// Runs Ninja for one cell, and notes which commands ran.
pub struct Runner<'a> {
    cell: &'a CmakeBuild<'a>,
    pub manifest: Manifest,
    pub log: BuildLog,
    /// How long each edge took in an earlier cell.
    last_times: Vec<Option<Duration>>,
    /// The commands that have run for this cell.
    pub ran: BTreeMap<EdgeId, Ran>,
}

impl<'a> Runner<'a> {
    pub fn new(cell: &'a CmakeBuild<'a>) -> Result<Self> {
        let folder = cell.tree.build();
        let (manifest, log) = (Manifest::read(&folder)?, BuildLog::read(&folder)?);
        let last_times = manifest.graph.edges.iter().map(|edge| Some(log.run(&edge.name)?.took)).collect();
        let runner = Self { cell, manifest, log, last_times, ran: BTreeMap::new() };
        runner.settle(&HashSet::new())?;
        Ok(runner)
    }

    /// From now on Ninja takes these generators as done.
    pub fn settle(&self, generators: &HashSet<EdgeId>) -> Result<()> {
        let copy = self.manifest.copy(generators, |edge| self.last_times[edge]);
        Ok(fs_err::write(self.cell.tree.build().join(MANIFEST), copy)?)
    }

    pub fn dry_run(&self, targets: &[String]) -> Result<Vec<EdgeId>> {
        let output = self.ninja().args(["-n", "--"]).args(targets).output();
        parse_dry_run(&output.map_err(|error| error.context("Ninja's dry run failed"))?, &self.manifest.graph)
    }

    /// Builds the targets, trying again as often as the recipe allows.
    pub fn build(&mut self, targets: &[String], permits: &mut Permits) -> Result<()> {
        let cell = self.cell;
        cell.retrying(|| self.attempt(targets, permits))
    }

    fn attempt(&mut self, targets: &[String], permits: &mut Permits) -> Result<()> {
        let cell = self.cell;
        let jobs = cell.services.jobs;
        let ninja = self.ninja().args(["-v", "-j", &jobs.to_string()]).args(&cell.options.ninja_arguments);
        let mut failure = Failure::default();
        let start = Instant::now();
        permits.resize(jobs);
        let outcome = ninja.arg("--").args(targets).watch(cell.log, |line| match Status::parse(line) {
            Some(Status { done, total, .. }) => {
                failure.is_inside = false;
                permits.resize((total.saturating_sub(done) as usize).clamp(1, jobs));
                cell.log.observer.event(Event::Progress { cell: cell.id, step: Step::Build, done, total });
            }
            None => failure.read_line(line),
        });
        permits.resize(1);
        self.note_what_ran(start)?;
        outcome.map_err(|error| cell.failed(error, failure.lines))
    }

    fn note_what_ran(&mut self, start: Instant) -> Result<()> {
        let graph = &mut self.manifest.graph;
        let before = std::mem::replace(&mut self.log, BuildLog::read(&graph.folder)?);
        for (id, edge) in graph.edges.iter().enumerate() {
            if let Some(run) = self.log.run_since(&before, &edge.name) {
                let is_compile = graph.is_compile(id);
                let file = if is_compile { graph.source(id) } else { graph.output(id) }.to_owned();
                self.ran.insert(id, Ran { file, is_compile, start: start + run.start, took: run.took });
            }
        }
        graph.read_headers()
    }

    fn ninja(&self) -> Process {
        let ninja = self.cell.process(self.cell.ninja).env("NINJA_STATUS", STATUS_FORMAT);
        ninja.current_dir(self.cell.tree.build()).args(["-f", MANIFEST])
    }
}

/// Picks the first failed command's output from all that Ninja prints.
#[derive(Default)]
struct Failure {
    lines: Vec<String>,
    /// Whether the current line is part of that output.
    is_inside: bool,
    /// How many lines it has had, kept or not.
    count: usize,
}

impl Failure {
    fn read_line(&mut self, line: &str) {
        self.is_inside |= self.lines.is_empty() && line.starts_with("FAILED: ");
        if !self.is_inside || line.starts_with("ninja: build stopped") {
            return;
        }
        self.count += 1;
        // The second line is the command, which is long and is in the log.
        if self.count != 2 && self.count <= FAILURE_LINES
            || line.contains("error") && self.lines.len() < 2 * FAILURE_LINES && self.count > 2
        {
            self.lines.push(line.to_owned());
        }
    }
}
