//! The time and memory that commands have taken, and from those, what the next is likely to take.
//!
//! These only say what starts when, so they outlast a clean build.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use regex::bytes::regex;
use serde::{Deserialize, Serialize};

use super::record::Record;
use crate::error::Result;
use crate::system::files;
use crate::system::jobs::Need;
use crate::system::limits::TEXT_FILE;

/// The memory of the first compiles and links of a kind, before any has ended.
const USUAL_MEMORY: u64 = 512 << 20;
const KERNEL_MEMORY: u64 = 2 << 30;
/// Each interpreter has its own bindings, so they are what a matrix waits for.
const BINDING_TIME: Duration = Duration::from_secs(60);

/// All that is known of a project's commands.
#[derive(Default)]
pub struct Costs(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// By a command's neutral source, or a link's neutral output.
    commands: HashMap<String, Cost>,
    /// By the kind of command.
    peaks: HashMap<String, Peaks>,
}

/// Enough of some commands' peaks of memory to tell their mean and their spread.
#[derive(Default)]
struct Peaks {
    count: f64,
    sum: f64,
    sum_of_squares: f64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Cost {
    took: Duration,
    /// Bytes, for each worker.
    peak: u64,
    kind: String,
}

impl Costs {
    /// Adds what an earlier run has saved.
    pub fn load(&self, file: &Path) {
        let saved: HashMap<String, Cost> = files::load(file).unwrap_or_default();
        for (name, cost) in saved {
            self.known().insert(name, cost);
        }
    }

    pub fn save(&self, file: &Path) -> Result<()> {
        files::save(file, &self.known().commands)
    }

    /// How long the compile of a source took when it last ran.
    pub fn took(&self, neutral_source: &str) -> Option<Duration> {
        self.known().commands.get(neutral_source).map(|cost| cost.took)
    }

    pub(super) fn add(&self, record: &Record, took: Duration, peak: u64) {
        self.known().insert(name(record).to_owned(), Cost { took, peak, kind: kind(record) });
    }

    /// Links and custom commands are few, and other work waits for them.
    pub(super) fn time(&self, record: &Record) -> Duration {
        let Some(source) = record.sources.first() else { return Need::FIRST.time };
        if let Some(took) = self.took(name(record)) {
            return took;
        }
        if record.way_to_python.is_some() || looks_like_binding(source) {
            return BINDING_TIME;
        }
        // A second for each 20 kB.
        let size = source.metadata().map_or(1, |file| file.len().max(1));
        Duration::from_micros(50 * size)
    }

    /// For a new command, a little more than most of its kind have taken.
    pub(super) fn memory(&self, record: &Record) -> u64 {
        let known = self.known();
        let kind = kind(record);
        let of_kind = known.peaks.get(&kind).map(Peaks::mean_plus_deviation);
        let usual =
            if kind.starts_with("cu") || kind.starts_with("hip") { KERNEL_MEMORY } else { USUAL_MEMORY };
        known.commands.get(name(record)).map(|cost| cost.peak).or(of_kind).unwrap_or(usual)
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().expect("the costs are whole")
    }
}

impl Known {
    fn insert(&mut self, name: String, cost: Cost) {
        self.peaks.entry(cost.kind.clone()).or_default().add(cost.peak as f64);
        self.commands.insert(name, cost);
    }
}

impl Peaks {
    fn add(&mut self, peak: f64) {
        self.count += 1.0;
        self.sum += peak;
        self.sum_of_squares += peak * peak;
    }

    fn mean_plus_deviation(&self) -> u64 {
        let mean = self.sum / self.count;
        let variance = (self.sum_of_squares / self.count - mean * mean).max(0.0);
        (mean + variance.sqrt()) as u64
    }
}

fn name(record: &Record) -> &str {
    record.neutral_sources.first().unwrap_or(&record.neutral_output)
}

fn kind(record: &Record) -> String {
    let suffix = record.sources.first().and_then(|source| source.extension()).unwrap_or_default();
    format!("{} {}", suffix.display(), record.way_to_python.is_some())
}

/// Whether a source itself names Python's headers, or a library that includes them.
pub fn looks_like_binding(source: &Path) -> bool {
    let signs = regex!(r"Python\.h|pybind11|nanobind|torch/extension\.h");
    TEXT_FILE.read(source).is_ok_and(|text| signs.is_match(&text))
}
