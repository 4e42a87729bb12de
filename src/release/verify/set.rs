//! Faults of a set of wheels, which no one of them has alone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::report::{Findings, Report};
use crate::audit::finding;
use crate::error::{Error, first_few};
use crate::release::wheel::Wheel;
use crate::system::files::name_of;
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

/// Finds the wheels of one version that were built from different sources, such as before and after a fix.
pub fn mixed_sources(sources: &BTreeMap<PathBuf, String>, is_one_release: bool) -> Vec<Error> {
    let mut releases = BTreeMap::<String, BTreeMap<&str, BTreeSet<String>>>::new();
    for (path, digest) in sources {
        let Ok(name) = FileName::parse(&name_of(path)) else { continue };
        let owner = if is_one_release { "version" } else { &name.project };
        let builds = releases.entry(format!("{owner} {}", name.version.without_local())).or_default();
        builds.entry(digest).or_default().insert(name.text);
    }
    let mut findings = Vec::new();
    for (release, builds) in releases.iter().filter(|(_, builds)| builds.len() > 1) {
        let line = |(digest, wheels): (&&str, _)| format!("sources {digest:.8}: {}", first_few(wheels));
        let fault = format!("the wheels of {release} were built from different sources");
        let cure =
            "build the older ones again, as `--resume` does; if they are meant to differ, check them apart";
        findings.extend(finding(&fault, builds.iter().map(line), cure));
    }
    findings
}

/// Finds the files in different folders that have one name. Exact copies have been left out before.
pub fn same_names(files: &[PathBuf]) -> Option<Error> {
    let mut pairs = Vec::new();
    for (at, file) in files.iter().enumerate() {
        if let Some(earlier) = files[..at].iter().find(|earlier| earlier.file_name() == file.file_name()) {
            pairs.push(format!("{} and {}", earlier.display(), file.display()));
        }
    }
    finding("some files have the same name, and other bytes", pairs, "have only one job build each")
}

/// Checks that the library wheel which a thin wheel was built with is in the `release`, or lies beside it.
pub fn check_library_wheel(thin: &Path, release: &[PathBuf], record: &LibraryRecord, report: &mut Report) {
    let beside = thin.with_file_name(&record.wheel);
    let file = release.iter().find(|file| name_of(file) == record.wheel).unwrap_or(&beside);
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
