//! A thin wheel, against the library wheel that it was built with.

use std::path::PathBuf;

use super::report::{Findings, Report};
use crate::release::wheel::Wheel;
use crate::wheel::LibraryRecord;

/// `all` are the files that are verified together. One that is verified alone gets only a warning.
pub fn check(record: &LibraryRecord, all: &[PathBuf], report: &mut Report) {
    let Some(file) = all.iter().find(|file| file.ends_with(&record.wheel)) else {
        let list = if all.len() > 1 { &mut report.errors } else { &mut report.warnings };
        return list.add(
            "its library wheel is missing",
            [record.wheel.clone()],
            "verify the two together, in one folder",
        );
    };
    // That wheel's own check compares its RECORD with its files.
    let Ok(hashes) = Wheel::open(file).and_then(|mut wheel| wheel.recorded_hashes()) else { return };
    let differing = record.files.iter().filter(|(path, hash)| hashes.get(*path) != Some(hash));
    let lines = differing.map(|(path, _)| format!("{} has another {path}, or none", record.wheel));
    report.errors.add(
        "its library wheel is of another build",
        lines,
        "build all of a flavour's wheels in one run",
    );
}
