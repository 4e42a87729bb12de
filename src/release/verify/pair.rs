//! A thin wheel, against the library wheel that it was built with.

use std::path::Path;

use super::report::{Findings, Report};
use crate::release::wheel::Wheel;
use crate::wheel::LibraryRecord;

pub fn check(thin: &Path, record: &LibraryRecord, report: &mut Report) {
    let file = &thin.with_file_name(&record.wheel);
    if !file.is_file() {
        return report.errors.add(
            "its library wheel is missing",
            [record.wheel.clone()],
            "put the two in one folder",
        );
    }
    // That wheel's own check compares its RECORD with its files.
    let Ok(hashes) = Wheel::open(file).and_then(|mut wheel| wheel.recorded_hashes()) else { return };
    let differing = record.files.iter().filter(|(path, hash)| hashes.get(&record.place(path)) != Some(hash));
    let lines = differing.map(|(path, _)| format!("{} has another {path}, or none", record.wheel));
    report.errors.add(
        "its library wheel is of another build",
        lines,
        "build all of a flavour's wheels in one run",
    );
}
