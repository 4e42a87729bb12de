//! Runs Ninja on our copy of the manifest.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use super::CmakeBuild;
use super::launcher::Launcher;
use crate::backend::{PythonUse, Ran};
use crate::error::Result;
use crate::event::{Event, Step};
use crate::fingerprint::now;
use crate::ninja::{BuildLog, EdgeId, Kind, Manifest, STATUS_FORMAT, Status, parse_dry_run};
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
    pub ran: BTreeMap<EdgeId, Run>,
    /// The custom commands that Ninja is to take as done.
    pub settled: HashSet<EdgeId>,
}

/// A command that has succeeded.
pub struct Run {
    /// As stamps give times. It may have started a little later.
    pub started: i64,
    pub took: Duration,
}

impl<'a> Runner<'a> {
    pub fn new(cell: &'a CmakeBuild<'a>, manifest: Manifest, launcher: Launcher<'a>) -> Result<Self> {
        let log = BuildLog::read(&cell.tree.build())?;
        let graph = &manifest.graph;
        let last_time = |id| {
            let ranked = if graph.is_compile(id) { launcher.rank(graph.source(id)) } else { None };
            ranked.or_else(|| Some(log.run(&graph.edges[id].name)?.took))
        };
        let last_times = (0..graph.edges.len()).map(last_time).collect();
        let mut runner =
            Self { cell, manifest, log, launcher, last_times, ran: BTreeMap::new(), settled: HashSet::new() };
        runner.settle(&[])?;
        Ok(runner)
    }

    /// From now on Ninja takes these custom commands as done, whatever the times of their files say.
    pub fn settle(&mut self, commands: &[EdgeId]) -> Result<()> {
        self.settled.extend(commands);
        let launched = |edge, command: &str| self.launcher.command(&self.manifest.graph, edge, command);
        let copy = self.manifest.copy(&self.settled, |edge| self.last_times[edge], launched);
        Ok(fs_err::write(self.cell.tree.build().join(MANIFEST), copy)?)
    }

    pub fn dry_run(&self, targets: &[String]) -> Result<Vec<EdgeId>> {
        let output = self.ninja().args(["-n", "--"]).args(targets).output();
        parse_dry_run(&output.map_err(|error| error.context("Ninja's dry run failed"))?, &self.manifest.graph)
    }

    /// Builds the targets, trying again as often as the recipe allows.
    pub fn build(&mut self, targets: &[String], permits: &mut Permits) -> Result<()> {
        let cell = self.cell;
        cell.retrying(|| self.attempt(targets, permits, true))
    }

    /// Runs these custom commands before the rest of the build, and settles them.
    pub fn run_ahead(&mut self, commands: &[EdgeId], permits: &mut Permits) -> Result<()> {
        self.build(&self.names(commands), permits)?;
        self.settle(commands)
    }

    /// The same for commands that run only once. What they write to the project is to stay there.
    pub fn run_vouched(&mut self, commands: &[EdgeId], permits: &mut Permits) -> Result<()> {
        let cell = self.cell;
        let targets = self.names(commands);
        cell.retrying(|| self.attempt(&targets, permits, false))?;
        self.settle(commands)
    }

    /// The commands that have run, with the times that Ninja has taken. `uses_python` has an entry for each edge.
    pub fn commands_run(&self, uses_python: &[bool]) -> Vec<Ran> {
        let graph = &self.manifest.graph;
        let command = |(id, run): (&EdgeId, &Run)| {
            let is_compile = graph.is_compile(*id);
            let file = if is_compile { graph.source(*id) } else { graph.output(*id) };
            let python_use = if uses_python[*id] { PythonUse::Binding } else { PythonUse::None };
            Ran { file: file.to_owned(), is_compile, python_use, took: run.took }
        };
        self.ran.iter().map(command).collect()
    }

    fn names(&self, commands: &[EdgeId]) -> Vec<String> {
        commands.iter().map(|id| self.manifest.graph.edges[*id].name.clone()).collect()
    }

    fn attempt(&mut self, targets: &[String], permits: &mut Permits, notes_own_code: bool) -> Result<()> {
        let cell = self.cell;
        let mut failure = Failure::default();
        let on_line = |line: &str| match Status::parse(line) {
            Some(Status { done, total, .. }) => {
                failure.is_inside = false;
                cell.log.observer.event(Event::Progress { cell: cell.id, step: Step::Build, done, total });
            }
            None => failure.read_line(line),
        };
        let started = now();
        // A dependency file has a header's path as the compiler spelled it.
        let ninja = || self.ninja().args(["-v", "-d", "keepdepfile"]);
        let outcome = self.launcher.run(ninja, targets, permits, on_line);
        let ended = now();
        let runs = self.read_runs(started)?;
        if notes_own_code {
            self.note_own_code(&runs, started, ended, matches!(outcome, Ok(Ok(()))));
        }
        self.ran.extend(runs);
        outcome?.map_err(|error| cell.failed(error, failure.lines))
    }

    /// The commands of the Ninja that has just ended, and that began at `started`.
    fn read_runs(&mut self, started: i64) -> Result<BTreeMap<EdgeId, Run>> {
        let graph = &mut self.manifest.graph;
        let before = std::mem::replace(&mut self.log, BuildLog::read(&graph.folder)?);
        let mut runs = BTreeMap::new();
        for (id, edge) in graph.edges.iter().enumerate() {
            if let Some(timing) = self.log.run_since(&before, &edge.name) {
                runs.insert(id, Run { started: started + timing.start.as_nanos() as i64, took: timing.took });
            }
        }
        graph.read_headers()?;
        Ok(runs)
    }

    /// Notes when custom commands and links were running. Ninja's log has no command that failed.
    fn note_own_code(&self, runs: &BTreeMap<EdgeId, Run>, started: i64, ended: i64, is_ok: bool) {
        let own_code = self.cell.writes.own_code;
        let edges = &self.manifest.graph.edges;
        if !is_ok && edges.iter().any(|edge| edge.is_custom) {
            return own_code.add(started, ended);
        }
        let end_of = |run: &Run| run.started + run.took.as_nanos() as i64;
        // Ninja's clock starts once it has read the manifest.
        let lag = ended - runs.values().map(end_of).max().unwrap_or(ended);
        for (id, run) in runs {
            if edges[*id].is_custom || edges[*id].kind == Kind::Link {
                own_code.add(run.started, end_of(run) + lag);
            }
        }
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
        let is_near_start = self.count != 2 && self.count <= FAILURE_LINES;
        let is_later_error = self.count > 2 && line.contains("error") && self.lines.len() < 2 * FAILURE_LINES;
        if is_near_start || is_later_error {
            self.lines.push(line.to_owned());
        }
    }
}
