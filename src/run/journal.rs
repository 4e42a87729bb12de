//! Times a run's steps, and keeps them and its warnings for the report.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::backend::Ran;
use crate::event::{Event, Observer, Step};
use crate::fingerprint::Reason;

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
    pub file: std::path::PathBuf,
    pub is_compile: bool,
    pub start: Duration,
    pub took: Duration,
}

/// Times count from the start of the run.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub steps: Vec<Span>,
    pub commands: Vec<Command>,
    pub warnings: Vec<String>,
    /// Why a resumed run builds each cell, by its id.
    pub reasons: BTreeMap<String, String>,
}

/// An observer that remembers, and passes each event on to another.
pub struct Journal<'a> {
    observer: &'a dyn Observer,
    pub start: Instant,
    timeline: Mutex<Timeline>,
}

impl<'a> Journal<'a> {
    pub fn new(observer: &'a dyn Observer) -> Self {
        Self { observer, start: Instant::now(), timeline: Mutex::default() }
    }

    pub fn add_commands(&self, cell: &str, commands: Vec<Ran>) {
        let command = |Ran { file, is_compile, start, took }| Command {
            cell: cell.to_owned(),
            file,
            is_compile,
            start: start - self.start,
            took,
        };
        self.write().commands.extend(commands.into_iter().map(command));
    }

    pub fn add_reason(&self, cell: &str, reason: &Reason) {
        self.note(&format!("{cell}: to be built, because {reason}"));
        self.write().reasons.insert(cell.to_owned(), reason.to_string());
    }

    pub fn timeline(&self) -> Timeline {
        self.write().clone()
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
