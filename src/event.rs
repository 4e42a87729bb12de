//! What a run tells whoever watches it. Only `cli` turns events into output.

use std::path::Path;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::error::{Error, Result};
use crate::system::cancel::check_interrupt;

/// One step of a cell's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    /// It comes once, before all cells.
    Prepare,
    Environment,
    Configure,
    Guard,
    Build,
    Stage,
    Pack,
    Test,
}

impl Step {
    pub fn name(self) -> &'static str {
        match self {
            Self::Prepare => "prepare",
            Self::Environment => "environment",
            Self::Configure => "configure",
            Self::Guard => "guard",
            Self::Build => "build",
            Self::Stage => "stage",
            Self::Pack => "pack",
            Self::Test => "test",
        }
    }
}

/// One thing that has happened in a run.
#[derive(Debug)]
pub enum Event<'a> {
    /// Something the user should know of, such as a download.
    Note(&'a str),
    Warning(&'a Error),
    /// A line that a tool printed.
    Output(&'a str),
    Started {
        cell: &'a str,
        step: Step,
    },
    /// Ninja's commands in `Step::Build`, bytes in `Step::Pack`.
    Progress {
        cell: &'a str,
        step: Step,
        done: u64,
        total: u64,
    },
    Finished {
        cell: &'a str,
        step: Step,
        took: Duration,
        ok: bool,
    },
    /// A finished wheel or sdist is in the output folder.
    Wheel(&'a Path),
}

/// Receives the events of a run, from any thread.
pub trait Observer: Sync {
    fn event(&self, event: Event<'_>);

    fn note(&self, note: &str) {
        self.event(Event::Note(note));
    }

    fn warn(&self, warning: &Error) {
        self.event(Event::Warning(warning));
    }
}

/// Does one step of a cell's work, and tells the observer of its start and its end.
pub fn step<T>(
    observer: &dyn Observer,
    cell: &str,
    step: Step,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    check_interrupt()?;
    observer.event(Event::Started { cell, step });
    let start = Instant::now();
    // After an interrupt no program starts, which the work may have taken for a missing tool.
    let outcome = work().map_err(|error| check_interrupt().err().unwrap_or(error));
    observer.event(Event::Finished { cell, step, took: start.elapsed(), ok: outcome.is_ok() });
    outcome
}

/// Ignores every event.
impl Observer for () {
    fn event(&self, _: Event<'_>) {}
}
