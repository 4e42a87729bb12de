//! What is printed at the end of a build: its other files, the table of wheels, and the systems that they are too new for.

use std::collections::BTreeSet;
use std::path::Path;

use regex::regex;

use super::terminal::{Terminal, Verbosity, shown};
use super::{github, table};
use crate::error::counted;
use crate::event::Observer;
use crate::plan::left_out_warning;
use crate::run::{CellReport, Report, Status, Tested};
use crate::system::files::name_of;

const HEADINGS: [&str; 6] = ["wheel", ">size", ">compiled", ">reused", ">time", "result"];

/// Common systems, each with the N of its glibc 2.N, oldest first.
const SYSTEMS: [(&str, u32); 9] = [
    ("CentOS 7", 17),
    ("Amazon Linux 2", 26),
    ("RHEL 8", 28),
    ("Ubuntu 20.04", 31),
    ("Debian 11", 31),
    ("RHEL 9", 34),
    ("Ubuntu 22.04", 35),
    ("Debian 12", 36),
    ("Ubuntu 24.04", 39),
];

pub fn show(report: &Report, verbosity: Verbosity, terminal: &Terminal) {
    show_other_files(report, terminal);
    if report.cells.is_empty() {
        return;
    }
    if github::is_in_actions() && verbosity == Verbosity::Normal {
        github::fold_logs(report);
    }
    // Those who are mending a failure, or are editing and resuming, have other cares.
    if report.is_clean_build()
        && let Some(note) = old_systems_note(report)
    {
        terminal.note(&note);
    }
    let rows = Vec::from_iter(report.cells.iter().map(row));
    let wheels = report.cells.iter().filter(|cell| cell.wheel.is_some()).count();
    let closing = format!("{wheels} of {} in {:.1} s", counted(report.cells.len(), "wheel"), report.seconds);
    let width = console::Term::stderr().size_checked().map_or(usize::MAX, |(_, columns)| columns.into());
    terminal.note(&format!("\n{}\n{closing}", table::render_within(width, HEADINGS, rows.clone())));
    if let Some(warning) = left_out_warning(&report.left_out) {
        terminal.warn(&warning);
    }
    if let Err(error) = github::summarise(HEADINGS, &rows, &closing) {
        terminal.warn(&error);
    }
}

/// Names the files that have no row in the table.
fn show_other_files(report: &Report, terminal: &Terminal) {
    let wheels = Vec::from_iter(report.cells.iter().flat_map(|cell| &cell.wheel));
    for archive in wheels.iter().flat_map(|wheel| &wheel.sdk) {
        terminal.note(&format!("SDK archive: {}", shown(archive)));
    }
    let show_with_size = |kind: &str, file: &Path| {
        let size = table::size(file.metadata().map_or(0, |metadata| metadata.len()));
        terminal.note(&format!("{kind}: {} ({size})", name_of(file)));
    };
    for file in BTreeSet::from_iter(wheels.iter().flat_map(|wheel| &wheel.library_wheel)) {
        show_with_size("library wheel", file);
    }
    for file in wheels.iter().flat_map(|wheel| &wheel.debug_symbols) {
        show_with_size("debug symbols", file);
    }
    if let Some(file) = &report.sdist {
        show_with_size("sdist", file);
    }
}

fn row(cell: &CellReport) -> [String; 6] {
    let time = format!("{:.1} s", cell.seconds);
    let Some(wheel) = &cell.wheel else {
        let state = if cell.status == Status::Failed { "failed" } else { "not built" };
        return [cell.id.clone(), "-".into(), "-".into(), "-".into(), time, state.into()];
    };
    let state = match (cell.status, wheel.test) {
        (Status::Skipped, Tested::Passed) => "up to date".to_owned(),
        (Status::Skipped, Tested::No) => "up to date, not tested".to_owned(),
        (_, Tested::Passed) => passed(&wheel.tested_on, wheel.ran_test_command, wheel.had_device),
        (_, Tested::No) => "not tested".to_owned(),
    };
    let mut compiled = cell.build.compiled.to_string();
    if cell.build.cached > 0 {
        compiled += &format!(" ({} cached)", cell.build.cached);
    }
    let reused = cell.build.reused.to_string();
    [name_of(&wheel.path), table::size(wheel.size), compiled, reused, time, state]
}

/// What a table says of a wheel that has passed its test. `had_device` is `None` unless it is for a GPU.
pub fn passed(pythons: &[String], ran_command: bool, had_device: Option<bool>) -> String {
    let verb = if ran_command { "tested" } else { "imported" };
    let device = if had_device == Some(false) { ", with no GPU" } else { "" };
    format!("{verb} on {}{device}", pythons.join(", "))
}

/// Says which common systems cannot install the wheels whose tag the user has not chosen.
fn old_systems_note(report: &Report) -> Option<String> {
    let wheels = report.cells.iter().filter(|cell| !cell.is_tag_chosen).flat_map(|cell| &cell.wheel);
    let glibc = |name: String| regex!(r"manylinux_2_(\d+)_\w+\.whl$").captures(&name)?[1].parse::<u32>().ok();
    for_glibc(wheels.filter_map(|wheel| glibc(name_of(&wheel.path))).max()?)
}

/// The note for wheels that need glibc 2.`needed`.
fn for_glibc(needed: u32) -> Option<String> {
    let cure = if needed > 28 { 28 } else { 17 };
    let lost = SYSTEMS.iter().filter(|(_, glibc)| (cure..needed).contains(glibc));
    let names = Vec::from_iter(lost.map(|(name, _)| *name)).join(", ");
    if names.is_empty() {
        return None;
    }
    Some(format!("too new to install on {names}: to build for those, pass --manylinux 2_{cure}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_names_the_systems_that_its_flag_would_win() {
        let line = |needed| for_glibc(needed).unwrap_or_default();
        assert!(line(34).contains("on RHEL 8, Ubuntu 20.04, Debian 11: ") && line(34).ends_with("2_28"));
        assert!(line(24).contains("on CentOS 7: ") && line(24).ends_with("2_17"));
        assert_eq!(line(17), "");
    }
}
