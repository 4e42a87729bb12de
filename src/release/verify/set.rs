//! Faults of a set of wheels, which no one of them has alone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::report::{Findings, Report};
use crate::audit::finding;
use crate::error::{Error, first_few};
use crate::release::wheel::Wheel;
use crate::wheel::{FileName, LibraryRecord};

pub fn ambiguous_pairs(names: &[FileName]) -> Option<Error> {
    let pairs = names.iter().enumerate().flat_map(|(at, one)| {
        let others = names[at..].iter().filter(|other| one.rivals(other));
        others.map(|other| format!("{} and {}", one.text, other.text))
    });
    finding("installers could take either of two wheels", pairs, "move the one from an earlier build away")
}

/// Flavours differ in their local labels, so those do not count.
pub fn mixed_versions(names: &[FileName], is_one_release: bool) -> Vec<Error> {
    let mut releases = BTreeMap::<&str, BTreeMap<_, BTreeSet<&str>>>::new();
    for name in names {
        let versions =
            releases.entry(if is_one_release { "the release" } else { &name.project }).or_default();
        versions.entry(name.version.clone().without_local()).or_default().insert(&name.text);
    }
    let mixed = releases.iter().filter(|(_, versions)| versions.len() > 1);
    Vec::from_iter(mixed.filter_map(|(owner, versions)| {
        let lines = versions.iter().map(|(version, files)| format!("{version}: {}", first_few(files)));
        let cure = "move the wheels of the other versions out of the folder";
        finding(&format!("{owner} has more than one version"), lines, cure)
    }))
}

/// Checks that the library wheel which a thin wheel was built with lies beside it.
pub fn check_library_wheel(thin: &Path, record: &LibraryRecord, report: &mut Report) {
    let file = &thin.with_file_name(&record.wheel);
    if !file.is_file() {
        let cure = "put the two in one folder";
        report.errors.add("its library wheel is missing", [record.wheel.clone()], cure);
        return;
    }
    // That wheel's own check compares its RECORD with its files.
    let Ok(hashes) = Wheel::open(file).and_then(|mut wheel| wheel.recorded_hashes()) else { return };
    let differing = record.files.iter().filter(|(path, hash)| hashes.get(&record.place(path)) != Some(hash));
    let lines = differing.map(|(path, _)| format!("{} has another {path}, or none", record.wheel));
    let cure = "build all of a flavour's wheels in one run";
    report.errors.add("its library wheel is of another build", lines, cure);
}
