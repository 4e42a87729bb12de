//! Runs cargo, and shows the guard each crate as cargo comes to it, since cargo has no dry run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::crates::{Crate, Crates};
use super::messages::{Messages, split_name};
use crate::backend::CellBuild;
use crate::error::{Error, Kind, Result};
use crate::event::{Event, Observer, Step};
use crate::guard::{self, Cause, Recompile, Unit};
use crate::system::jobs::Permits;
use crate::system::jobserver;
use crate::system::process::{Log, Process};

/// How many lines of a failure an error shows.
const FAILURE_LINES: usize = 60;

/// What the guard holds a build to, where only the interpreter has changed.
pub struct Checks {
    /// Only what depends on PyO3 may compile.
    pub needless: bool,
    /// All that depends on PyO3 must compile.
    pub stale: bool,
}

/// Follows the output of one cell's build.
pub struct Watcher<'a> {
    cell: &'a CellBuild<'a>,
    crates: &'a Crates,
    /// The files that earlier builds have read.
    read: &'a BTreeSet<PathBuf>,
    checks: Checks,
    pub messages: Messages,
    /// The crates that cargo has begun to compile, or found fresh.
    reached: BTreeSet<String>,
    /// Why cargo compiles a crate again, by its name.
    causes: BTreeMap<String, String>,
    has_warned: bool,
    failure: Vec<String>,
}

impl<'a> Watcher<'a> {
    pub fn new(
        cell: &'a CellBuild<'a>,
        crates: &'a Crates,
        read: &'a BTreeSet<PathBuf>,
        checks: Checks,
    ) -> Self {
        Self {
            cell,
            crates,
            read,
            checks,
            messages: Messages::default(),
            reached: BTreeSet::new(),
            causes: BTreeMap::new(),
            has_warned: false,
            failure: Vec::new(),
        }
    }

    pub fn run(&mut self, cargo: Process, permits: &mut Permits) -> Result<()> {
        let log = WithoutMessages(self.cell.log);
        let watch = |cargo: Process| cargo.supervise(&Log::without_file(&log), |line| self.read_line(line));
        let outcome = jobserver::serve(permits.jobs(), cargo, watch);
        // A retry finds fresh what this attempt has compiled.
        self.checks.stale &= outcome.is_ok();
        outcome.map_err(|mut error| {
            if error.kind != Kind::Step {
                return error;
            }
            error.details.retain(|line| !is_message(line));
            self.cell.failed(error, std::mem::take(&mut self.failure))
        })
    }

    fn read_line(&mut self, line: &str) -> Result<()> {
        if is_message(line) {
            if let Ok(message) = serde_json::from_str(line) {
                self.messages.add(message);
            }
            return Ok(());
        }
        let (status, rest) = line.trim_start().split_once(' ').unwrap_or_default();
        let (name, rest) = split_name(rest);
        match (status, self.crates.get(name)) {
            ("Dirty", Some(_)) => {
                let cause = rest.split_once("): ").map_or(rest.trim_start_matches(": "), |(_, cause)| cause);
                self.causes.insert(name.to_owned(), cause.to_owned());
            }
            ("Fresh", Some(known)) if self.checks.stale && known.uses_python => {
                let python = self.cell.interpreter.name();
                let problem =
                    format!("{name} depends on PyO3, and cargo would not compile it for Python {python}");
                let hint = "let PyO3 see whlfactory's PYO3_CONFIG_FILE: remove any override from cargo's configuration";
                return Err(Error::guard(problem).hint(hint));
            }
            ("Fresh", Some(_)) => self.show_progress(name),
            ("Compiling", Some(known)) => {
                self.show_progress(name);
                self.begin_compile(name, known)?;
            }
            ("Running", _) => self.messages.last_command = Some(line.to_owned()),
            _ => self.note_failure(line),
        }
        Ok(())
    }

    fn show_progress(&mut self, name: &str) {
        self.reached.insert(name.to_owned());
        self.cell.log.observer.event(Event::Progress {
            cell: self.cell.id,
            step: Step::Build,
            done: self.reached.len() as u64,
            total: self.crates.count() as u64,
        });
    }

    fn begin_compile(&mut self, name: &str, known: &Crate) -> Result<()> {
        if known.follows_python {
            self.messages.bindings.insert(name.to_owned());
        } else {
            self.cell.refuse_side_lane(|| format!("cargo would compile {name} again in another tree"))?;
        }
        self.messages.started.insert(name.to_owned(), Instant::now());
        if self.checks.needless { self.judge(name, known) } else { Ok(()) }
    }

    /// Keeps the lines from the first error on, less commands and what build scripts tell cargo.
    fn note_failure(&mut self, line: &str) {
        let is_chatter = line.trim_start().starts_with("cargo:") || line.contains("--crate-name");
        let is_evidence = !is_chatter || line.contains(":error=");
        let has_begun = !self.failure.is_empty() || line.starts_with("error");
        if has_begun && is_evidence && self.failure.len() < FAILURE_LINES {
            self.failure.push(line.to_owned());
        }
    }

    /// The verdict on a crate that compiles although only the interpreter has changed.
    fn judge(&mut self, name: &str, known: &Crate) -> Result<()> {
        let cause = self.causes.get(name).map_or("cargo gives none", String::as_str);
        let follows_another = cause.starts_with("the dependency") || cause.starts_with("dependency");
        let hint = if known.follows_python {
            "it depends on PyO3: remove that dependency, or take it out of `guard.core`"
        } else if follows_another {
            "the cause is in that dependency"
        } else if cause.contains("variable") {
            "let only crates that depend on PyO3 read that variable"
        } else {
            "have its build script print rerun-if-changed for what it reads, and write only to OUT_DIR"
        };
        let recompile = Recompile {
            name: name.to_owned(),
            sources: self.crates.own_files(known, self.read).into_iter().cloned().collect(),
            uses_python: known.follows_python,
            cause: Cause::reported(cause, hint),
            took: Duration::ZERO,
        };
        let event = format!("switching to Python {} recompiles", self.cell.interpreter.name());
        let warning = guard::judge(self.cell.policy, &event, Unit::Crate, &[recompile])?.pop();
        let is_explained = follows_another && self.has_warned;
        if !is_explained && let Some(warning) = warning {
            self.cell.log.observer.warn(&warning);
            self.has_warned = true;
        }
        Ok(())
    }
}

fn is_message(line: &str) -> bool {
    line.starts_with("{\"reason\":")
}

/// Logs cargo's output, less its JSON messages.
struct WithoutMessages<'a>(&'a Log<'a>);

impl Observer for WithoutMessages<'_> {
    fn event(&self, event: Event<'_>) {
        if let Event::Output(line) = event
            && !is_message(line)
        {
            self.0.line(line);
        }
    }
}
