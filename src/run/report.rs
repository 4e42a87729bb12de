//! What a run did. `--report` writes it as JSON, whose fields are kept for good.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::journal::Timeline;
use crate::backend::{Summary, suggest_library};
use crate::error::{Error, Kind};
use crate::event::Step;
use crate::plan::{Cell, LeftOut};
use crate::system::process::secrets::mask;

const FORMAT: u32 = 1;

/// The fields that scripts go on to use, which name files and cells. All other text is masked.
const NAMING_FIELDS: [&str; 10] = [
    "id",
    "flavour",
    "interpreter",
    "wheel",
    "library_wheel",
    "debug_symbols",
    "sha256",
    "sdk",
    "sdist",
    "log",
];

/// A whole run.
#[derive(Debug, Serialize)]
pub struct Report {
    format: u32,
    whlfactory: &'static str,
    pub success: bool,
    pub seconds: f64,
    pub jobs: usize,
    /// The seconds that `prepare` and `before-all` took, if they ran.
    prepare: Option<f64>,
    pub cells: Vec<CellReport>,
    /// The wheels that were wanted only if they could be had, and could not.
    pub left_out: Vec<LeftOut>,
    pub sdist: Option<PathBuf>,
    warnings: Vec<String>,
    errors: Vec<String>,
    /// The first decides the exit code.
    #[serde(skip)]
    pub failures: Vec<Error>,
    #[serde(skip)]
    pub timeline: Timeline,
    /// The place in `failures` of the first cell that failed for each cause.
    #[serde(skip)]
    causes: BTreeMap<String, usize>,
}

/// One cell of a run.
#[derive(Debug, Serialize)]
pub struct CellReport {
    pub id: String,
    platform: String,
    flavour: Option<String>,
    python: String,
    interpreter: PathBuf,
    pub status: Status,
    /// Why `--resume` did not skip it.
    reason: Option<String>,
    #[serde(flatten)]
    pub wheel: Option<Wheel>,
    #[serde(flatten)]
    pub build: Summary,
    pub seconds: f64,
    pub steps: BTreeMap<Step, f64>,
    pub log: PathBuf,
    error: Option<String>,
    /// Whether the user has asked for its platform tag.
    #[serde(skip)]
    pub is_tag_chosen: bool,
}

/// How far a cell came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Built,
    /// `--resume` found its wheel still right.
    Skipped,
    Failed,
    NotBuilt,
}

/// A wheel in the output folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wheel {
    #[serde(rename = "wheel")]
    pub path: PathBuf,
    pub size: u64,
    pub sha256: Option<String>,
    pub test: Tested,
    pub tested_on: Vec<String>,
    /// The paths in the wheel of the libraries that were added to it.
    pub bundled: Vec<String>,
    /// The flavour's SDK archive, if this cell made it.
    pub sdk: Option<PathBuf>,
    /// Whether its test ran a command of the project's, and did not only import it.
    #[serde(default)]
    pub ran_test_command: bool,
    /// Whether the machine that tested it had a device. `None` unless its flavour is for a GPU.
    #[serde(default)]
    pub had_device: Option<bool>,
    /// The archive of its debug information.
    #[serde(default)]
    pub debug_symbols: Option<PathBuf>,
    /// The wheel that holds its shared libraries.
    #[serde(default)]
    pub library_wheel: Option<PathBuf>,
}

/// Whether a wheel passed its test on all of its interpreters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tested {
    #[serde(rename = "passed")]
    Passed,
    #[serde(rename = "not tested")]
    No,
}

/// How one cell ended.
pub enum Outcome {
    Built(Wheel, Summary),
    Skipped(Wheel, Summary),
    Failed(Error),
    NotBuilt,
    /// An earlier cell's wheel is for its interpreter too, so it has no row.
    Covered,
}

impl Wheel {
    /// The library wheel and then the wheel itself, in the order of their delivery.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.library_wheel.iter().chain([&self.path])
    }
}

impl Report {
    pub fn new(jobs: usize) -> Self {
        Self {
            format: FORMAT,
            whlfactory: env!("CARGO_PKG_VERSION"),
            success: true,
            seconds: 0.0,
            jobs,
            prepare: None,
            cells: Vec::new(),
            left_out: Vec::new(),
            sdist: None,
            warnings: Vec::new(),
            errors: Vec::new(),
            failures: Vec::new(),
            timeline: Timeline::default(),
            causes: BTreeMap::new(),
        }
    }

    /// The text of `--report`, with no secret in it.
    pub fn to_json(&self) -> String {
        let mut json = serde_json::to_value(self).expect("a report is plain data");
        mask_texts(&mut json);
        format!("{json:#}\n")
    }

    pub fn fail(&mut self, error: Error) {
        // A failure interrupts the other cells, which is not news.
        if error.kind != Kind::Interrupted || self.success {
            self.success = false;
            self.errors.push(error.to_string());
            self.failures.push(error);
        }
    }

    pub fn add(&mut self, cell: &Cell, outcome: Outcome) {
        let flavour = &cell.flavour;
        let log = flavour.tree.log(&cell.python());
        let mut error = None;
        let (status, wheel, build) = match outcome {
            Outcome::Built(wheel, build) => (Status::Built, Some(wheel), build),
            Outcome::Skipped(wheel, build) => (
                Status::Skipped,
                Some(wheel),
                Summary { compiled: 0, cached: 0, reused: build.compiled + build.reused, ..build },
            ),
            Outcome::Covered => return,
            Outcome::NotBuilt => (Status::NotBuilt, None, Summary::default()),
            Outcome::Failed(failure) if failure.kind == Kind::Interrupted => {
                self.fail(failure);
                (Status::NotBuilt, None, Summary::default())
            }
            Outcome::Failed(failure) => {
                let failure = suggest_library(failure);
                error = Some(failure.to_string());
                self.fail_cell(cell, failure, &log);
                (Status::Failed, None, Summary::default())
            }
        };
        self.cells.push(CellReport {
            id: cell.id.clone(),
            platform: flavour.platform.name(),
            flavour: flavour.is_named.then(|| flavour.name.clone()),
            python: cell.python(),
            interpreter: cell.interpreter.executable.clone(),
            status,
            reason: None,
            wheel,
            build,
            seconds: 0.0,
            steps: BTreeMap::new(),
            log,
            error,
            is_tag_chosen: cell.libraries.settings.platform_tag.is_some(),
        });
    }

    /// A cause that several cells share is shown once.
    fn fail_cell(&mut self, cell: &Cell, failure: Error, log: &Path) {
        let cause = cause_of(&failure, cell);
        let Some(&place) = self.causes.get(&cause) else {
            self.causes.insert(cause, self.failures.len());
            return self.fail(failure.detail(format!("log: {}", log.display())));
        };
        let first = &mut self.failures[place];
        first.details.push(format!("{} failed in the same way; log: {}", cell.id, log.display()));
        self.errors[place] = first.to_string();
    }

    /// Whether it has built a wheel from scratch, and nothing has failed.
    pub fn is_clean_build(&self) -> bool {
        self.success && self.cells.iter().any(|cell| cell.status == Status::Built && cell.reason.is_none())
    }

    pub fn close(&mut self, timeline: Timeline, took: std::time::Duration) {
        let rounded = |seconds: f64| (seconds * 1000.0).round() / 1000.0;
        for cell in &mut self.cells {
            cell.reason = timeline.reasons.get(&cell.id).cloned();
            for span in timeline.steps.iter().filter(|span| span.cell == cell.id) {
                let seconds = cell.steps.entry(span.step).or_default();
                *seconds = rounded(*seconds + span.took.as_secs_f64());
            }
            cell.seconds = rounded(cell.steps.values().fold(0.0, |sum, seconds| sum + seconds));
        }
        self.prepare = timeline.prepare().map(|span| rounded(span.took.as_secs_f64()));
        self.seconds = rounded(took.as_secs_f64());
        self.warnings.clone_from(&timeline.warnings);
        self.timeline = timeline;
    }
}

/// Equal for two cells that have failed for one reason: the compiler's errors, or else all but the cell's names.
fn cause_of(failure: &Error, cell: &Cell) -> String {
    let text = failure.to_string();
    let from_compiler = regex!(r"(?m)^.*[:(]\d+\)? ?: (?:fatal )?error\b.*$");
    let errors = String::from_iter(from_compiler.find_iter(&text).map(|found| found.as_str()));
    let cause = if errors.is_empty() { text } else { errors };
    cause.replace(&cell.id, "").replace(&cell.python(), "")
}

fn mask_texts(json: &mut Value) {
    match json {
        Value::String(text) => *text = mask(text),
        Value::Array(items) => {
            for item in items {
                mask_texts(item);
            }
        }
        Value::Object(fields) => {
            for (name, value) in fields {
                if !NAMING_FIELDS.contains(&name.as_str()) {
                    mask_texts(value);
                }
            }
        }
        _ => {}
    }
}
