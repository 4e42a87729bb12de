//! Times a run's steps, and keeps them and its warnings for the report.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::backend::{PythonUse, Ran};
use crate::event::{Event, Observer, Step};
use crate::fingerprint::Reason;
use crate::system::jobs::Jobs;

/// One step of one cell.
#[derive(Clone, Debug)]
pub struct Span {
    pub cell: String,
    pub step: Step,
    pub start: Duration,
    pub took: Duration,
}

/// A command that a build ran.
#[derive(Clone, Debug)]
pub struct Command {
    pub cell: String,
    pub file: PathBuf,
    pub is_compile: bool,
    pub python_use: PythonUse,
    pub took: Duration,
}

/// A cell's time in a lane, or with lane 0, a part of what the run does before its cells.
#[derive(Clone, Debug)]
pub struct LaneSpan {
    pub name: String,
    pub lane: usize,
    pub start: Duration,
    pub took: Duration,
}

/// Times count from the start of the run.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub steps: Vec<Span>,
    pub commands: Vec<Command>,
    pub lanes: Vec<LaneSpan>,
    /// The time that all jobs together had worked by each of a series of moments.
    pub worked: Vec<(Duration, Duration)>,
    pub warnings: Vec<String>,
    /// Why a resumed run builds each cell, by its id.
    pub reasons: BTreeMap<String, String>,
}

impl Timeline {
    /// When the run's `prepare` and `before-all` ran. A trial of the sdist may run them again later.
    pub fn prepare(&self) -> Option<&Span> {
        self.steps.iter().find(|span| span.step == Step::Prepare)
    }
}

/// An observer that remembers, and passes each event on to another.
pub struct Journal<'a> {
    observer: &'a dyn Observer,
    pub start: Instant,
    timeline: Mutex<Timeline>,
    announced: Mutex<BTreeSet<PathBuf>>,
}

impl<'a> Journal<'a> {
    pub fn new(observer: &'a dyn Observer) -> Self {
        Self { observer, start: Instant::now(), timeline: Mutex::default(), announced: Mutex::default() }
    }

    /// Tells of files in the output folder, each once.
    pub fn announce<'f>(&self, files: impl IntoIterator<Item = &'f PathBuf>) {
        let mut announced = self.announced.lock().expect("the set is whole");
        for file in files {
            if announced.insert(file.clone()) {
                self.event(Event::Wheel(file));
            }
        }
    }

    pub fn add_commands(&self, cell: &str, commands: Vec<Ran>) {
        let command = |Ran { file, is_compile, python_use, took }| Command {
            cell: cell.to_owned(),
            file,
            is_compile,
            python_use,
            took,
        };
        self.write().commands.extend(commands.into_iter().map(command));
    }

    pub fn add_lane_span(&self, name: &str, lane: usize, since: Instant) {
        let span = LaneSpan { name: name.to_owned(), lane, start: since - self.start, took: since.elapsed() };
        self.write().lanes.push(span);
    }

    /// Does and times a part of the work that belongs to no cell.
    pub fn at_start<T>(&self, name: &str, work: impl FnOnce() -> T) -> T {
        let since = Instant::now();
        let outcome = work();
        self.add_lane_span(name, 0, since);
        outcome
    }

    pub fn add_reason(&self, cell: &str, reason: &Reason) {
        self.note(&format!("{cell}: to be built, because {reason}"));
        self.write().reasons.insert(cell.to_owned(), reason.to_string());
    }

    pub fn timeline(&self, jobs: &Jobs) -> Timeline {
        let worked =
            jobs.worked().into_iter().map(|(moment, worked)| (moment - self.start, worked)).collect();
        Timeline { worked, ..self.write().clone() }
    }

    fn write(&self) -> std::sync::MutexGuard<'_, Timeline> {
        self.timeline.lock().expect("the timeline is whole")
    }
}

impl Observer for Journal<'_> {
    fn event(&self, event: Event<'_>) {
        if let Event::Finished { cell, step, took, .. } = event {
            let start = self.start.elapsed().saturating_sub(took);
            self.write().steps.push(Span { cell: cell.to_owned(), step, start, took });
        }
        if let Event::Warning(warning) = event {
            let warning = warning.to_string();
            let warnings = &mut self.write().warnings;
            if warnings.contains(&warning) {
                return;
            }
            warnings.push(warning);
        }
        self.observer.event(event);
    }
}
