//! Runs Ninja on our copy of the manifest.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use super::CmakeBuild;
use super::launcher::Launcher;
use crate::backend::{Compiler, Ran};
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
    pub launcher: Launcher<'a>,
    /// How long each compile is likely to take.
    last_times: Vec<Option<Duration>>,
    /// The commands that have run for this cell.
    pub ran: BTreeMap<EdgeId, Ran>,
}

impl<'a> Runner<'a> {
    pub fn new(cell: &'a CmakeBuild<'a>, compilers: &BTreeMap<String, Compiler>) -> Result<Self> {
        let (folder, launcher) = (cell.tree.build(), Launcher::new(cell, compilers)?);
        let (manifest, log) = (Manifest::read(&folder)?, BuildLog::read(&folder)?);
        let graph = &manifest.graph;
        let time = |id| {
            let known =
                Some(graph.source(id)).filter(|_| graph.is_compile(id)).and_then(|it| launcher.rank(it));
            known.or_else(|| Some(log.run(&graph.edges[id].name)?.took))
        };
        let last_times = (0..graph.edges.len()).map(time).collect();
        let runner = Self { cell, manifest, log, launcher, last_times, ran: BTreeMap::new() };
        runner.settle(&HashSet::new())?;
        Ok(runner)
    }

    /// From now on Ninja takes these generators as done.
    pub fn settle(&self, generators: &HashSet<EdgeId>) -> Result<()> {
        let launched = |edge, command: &str| self.launcher.command(&self.manifest.graph, edge, command);
        let copy = self.manifest.copy(generators, |edge| self.last_times[edge], launched);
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
        let mut failure = Failure::default();
        let outcome =
            self.launcher.run(self.ninja().arg("-v"), targets, permits, |line| match Status::parse(line) {
                Some(Status { done, total, .. }) => {
                    failure.is_inside = false;
                    cell.log.observer.event(Event::Progress {
                        cell: cell.id,
                        step: Step::Build,
                        done,
                        total,
                    });
                }
                None => failure.read_line(line),
            });
        self.note_what_ran()?;
        outcome?.map_err(|error| cell.failed(error, failure.lines))
    }

    fn note_what_ran(&mut self) -> Result<()> {
        let graph = &mut self.manifest.graph;
        let before = std::mem::replace(&mut self.log, BuildLog::read(&graph.folder)?);
        for (id, edge) in graph.edges.iter().enumerate() {
            if let Some(run) = self.log.run_since(&before, &edge.name) {
                let is_compile = graph.is_compile(id);
                let file = if is_compile { graph.source(id) } else { graph.output(id) }.to_owned();
                self.ran.insert(id, Ran { file, is_compile, took: run.took });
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
