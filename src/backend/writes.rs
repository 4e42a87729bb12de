//! Where and when a build may have written outside its tree.

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use super::cargo::CargoObserver;
use crate::fingerprint::now;
use crate::system::stamp::Stamp;

/// What a build reports of its writes.
#[derive(Clone, Copy)]
pub struct Writes<'a> {
    /// A file outside the tree that the build is known to write. Cells then take turns.
    pub outside: &'a OnceLock<PathBuf>,
    /// When the build was running the project's own code, which may write anywhere.
    pub own_code: &'a OwnCode,
    /// Where that code has had cargo build.
    pub cargo: &'a CargoObserver,
}

/// The spans of time in which one cell configured, ran custom commands, linked or installed. A file that was written at
/// any other time was not written by that cell.
#[derive(Default)]
pub struct OwnCode {
    /// Starts and ends, as stamps give times.
    spans: Mutex<Vec<(i64, i64)>>,
}

impl OwnCode {
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = now();
        let outcome = work();
        self.add(start, now());
        outcome
    }

    pub fn add(&self, start: i64, end: i64) {
        self.spans.lock().expect("the spans are whole").push((start, end));
    }

    /// Whether the project's code was running when a file got this stamp.
    pub fn was_running(&self, stamp: &Stamp) -> bool {
        let spans = self.spans.lock().expect("the spans are whole");
        // A file's time is that of the clock's last tick.
        spans.iter().any(|(start, end)| (start - stamp.tick()..=*end).contains(&stamp.changed))
    }
}
