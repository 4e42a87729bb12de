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

/// Follows the output of one cell's build.
pub struct Watcher<'a> {
    cell: &'a CellBuild<'a>,
    crates: &'a Crates,
    /// The files that earlier builds have read.
    read: &'a BTreeSet<PathBuf>,
    /// Whether to check that only what depends on PyO3 compiles.
    pub checks_needless: bool,
    /// Whether to check that everything that depends on PyO3 compiles.
    pub checks_stale: bool,
    pub messages: Messages,
    /// The crates that cargo has begun to compile, or found fresh.
    reached: BTreeSet<String>,
    /// Why cargo compiles a crate again, by its name.
    causes: BTreeMap<String, String>,
    has_warned: bool,
    failure: Vec<String>,
}

impl<'a> Watcher<'a> {
    pub fn new(cell: &'a CellBuild<'a>, crates: &'a Crates, read: &'a BTreeSet<PathBuf>) -> Self {
        let (checks_needless, checks_stale, messages, reached, causes, has_warned, failure) =
            Default::default();
        Self {
            cell,
            crates,
            read,
            checks_needless,
            checks_stale,
            messages,
            reached,
            causes,
            has_warned,
            failure,
        }
    }

    pub fn run(&mut self, cargo: Process, permits: &mut Permits) -> Result<()> {
        let log = WithoutMessages(self.cell.log);
        let watch = |cargo: Process| cargo.supervise(&Log::without_file(&log), |line| self.read_line(line));
        let outcome = jobserver::serve(permits.jobs(), cargo, watch);
        // A retry finds fresh what this attempt has compiled.
        self.checks_stale &= outcome.is_ok();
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
            serde_json::from_str(line).into_iter().for_each(|message| self.messages.add(message));
            return Ok(());
        }
        let (status, rest) = line.trim_start().split_once(' ').unwrap_or_default();
        let ((name, rest), cell) = (split_name(rest), self.cell);
        match (status, self.crates.get(name)) {
            ("Dirty", Some(_)) => {
                let cause = rest.split_once("): ").map_or(rest.trim_start_matches(": "), |(_, cause)| cause);
                self.causes.insert(name.to_owned(), cause.to_owned());
            }
            ("Fresh", Some(known)) if self.checks_stale && known.uses_python => {
                return Err(Error::guard(format!(
                    "{name} depends on PyO3, and cargo would not compile it for Python {}",
                    cell.interpreter.name()
                ))
                .hint("let PyO3 see whlfactory's PYO3_CONFIG_FILE: remove any override from cargo's configuration"));
            }
            ("Fresh" | "Compiling", Some(known)) => {
                self.reached.insert(name.to_owned());
                let (done, total) = (self.reached.len() as u64, self.crates.count() as u64);
                cell.log.observer.event(Event::Progress { cell: cell.id, step: Step::Build, done, total });
                if status == "Compiling" {
                    if !known.follows_python {
                        cell.refuse_side_lane(|| {
                            format!("cargo would compile {name} again in another tree")
                        })?;
                    }
                    self.messages.started.insert(name.to_owned(), Instant::now());
                    return if self.checks_needless { self.judge(name, known) } else { Ok(()) };
                }
            }
            ("Running", _) => self.messages.last_command = Some(line.to_owned()),
            _ => {
                let is_chatter = status.starts_with("cargo:") || line.trim_start().starts_with("cargo:");
                let is_evidence = !is_chatter && !line.contains("--crate-name") || line.contains(":error=");
                let has_begun = !self.failure.is_empty() || line.starts_with("error");
                if has_begun && is_evidence && self.failure.len() < FAILURE_LINES {
                    self.failure.push(line.to_owned());
                }
            }
        }
        Ok(())
    }

    /// The verdict on a crate that compiles although only the interpreter has changed.
    fn judge(&mut self, name: &str, known: &Crate) -> Result<()> {
        let cause = self.causes.get(name).map_or("cargo gives none", String::as_str);
        let follows_another = cause.starts_with("the dependency") || cause.starts_with("dependency");
        let hint = match () {
            () if known.follows_python => {
                "it depends on PyO3: remove that dependency, or take it out of `guard.core`"
            }
            () if follows_another => "the cause is in that dependency",
            () if cause.contains("variable") => "let only crates that depend on PyO3 read that variable",
            () => "have its build script print rerun-if-changed for what it reads, and write only to OUT_DIR",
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
        if let Some(warning) = warning.filter(|_| !(follows_another && self.has_warned)) {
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
