//! Looks for what would make a set of wheels fail to upload, to install or to load.

mod binaries;
mod links;
mod metadata;
mod pypi;
mod target;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bytesize::{ByteSize, MIB};

use self::binaries::Binaries;
use super::wheel::Wheel;
use super::{about, finding, name_of};
use crate::audit::{self, entry_points, paths};
use crate::bundle::External;
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::system::process::check_interrupt;
use crate::wheel::FileName;

#[derive(Default)]
pub struct Checks {
    /// Adds PyPI's rules, with this limit on a file's size.
    pub pypi: Option<ByteSize>,
    /// As in `runtime.external`.
    pub external: Vec<String>,
    /// The wheels are one recipe's, so they share a version even under different names.
    pub is_one_release: bool,
}

#[derive(Default)]
pub struct Verdict {
    /// The wheels that have no finding of their own.
    pub sound: Vec<PathBuf>,
    pub findings: Vec<Error>,
}

/// What is found in one wheel.
#[derive(Default)]
struct Report {
    findings: Vec<Error>,
    /// What whlfactory never leaves in a wheel, though working wheels of other tools have it.
    doubts: Vec<Error>,
    warnings: Vec<Error>,
    /// What a build would have said too.
    audit: audit::Report,
}

pub fn verify(wheels: &[PathBuf], checks: &Checks, observer: &dyn Observer) -> Result<Verdict> {
    let external = External::new(&checks.external)?;
    let mut verdict = Verdict::default();
    for path in wheels {
        let mut report = Report::default();
        let failure = examine(path, checks, &external, &mut report).err();
        check_interrupt()?;
        report.findings.extend(failure);
        report.warnings.into_iter().for_each(|warning| observer.warn(&about(path, warning)));
        verdict.sound.extend(report.findings.is_empty().then(|| path.clone()));
        verdict.findings.extend(report.findings.into_iter().map(|finding| about(path, finding)));
    }
    let names = Vec::from_iter(wheels.iter().flat_map(|path| FileName::parse(&name_of(path))));
    verdict.findings.extend(mixed_versions(&names, checks.is_one_release));
    match rivals(&names) {
        // A recipe gives one wheel for each cell. Other releases have two on purpose, for old and new systems.
        Some(warning) if !checks.is_one_release => observer.warn(&warning),
        finding => verdict.findings.extend(finding),
    }
    Ok(verdict)
}

/// An error is a finding after which nothing more can be checked.
fn examine(path: &Path, checks: &Checks, external: &External, report: &mut Report) -> Result<()> {
    let mut wheel = Wheel::open(path)?;
    let wheel_file = wheel.own_text("WHEEL")?;
    metadata::check(&wheel, &wheel_file, report);
    report.findings.extend(checks.pypi.into_iter().flat_map(|limit| pypi::refusals(&wheel, limit)));
    let mut binaries = Binaries::new(&wheel);
    report.findings.extend(wheel.read_all(&mut binaries)?);
    let is_ours = metadata::values(&wheel_file, "Generator").any(|tool| tool.starts_with("whlfactory "));
    binaries.check(&wheel, external, is_ours, report);
    check_text(&mut wheel, &mut report.audit)?;
    report.findings.extend(report.audit.errors());
    report.warnings.extend(report.audit.warnings());
    if is_ours { &mut report.findings } else { &mut report.warnings }.append(&mut report.doubts);
    Ok(())
}

/// The entry points, and the files that tell other tools where things are.
fn check_text(wheel: &mut Wheel, report: &mut audit::Report) -> Result<()> {
    if wheel.archive.has(&format!("{}/entry_points.txt", wheel.dist_info)) {
        let text = wheel.own_text("entry_points.txt")?;
        let files = wheel.archive.members.iter().map(|member| member.name.as_str());
        entry_points::check(&text, files, wheel.metadata.get("Requires-Dist").is_some(), report);
    }
    let members = wheel.archive.members.iter().filter(|it| it.size < MIB && paths::holds_locations(&it.name));
    for member in Vec::from_iter(members.cloned()) {
        wheel.archive.stream(&member, |text| {
            paths::check_locations(&member.name, text, report);
            Ok(())
        })?;
    }
    Ok(())
}

fn rivals(names: &[FileName]) -> Option<Error> {
    let pairs = names.iter().enumerate().flat_map(|(at, one)| {
        names[at..]
            .iter()
            .filter(|other| one.rivals(other))
            .map(|other| format!("{} and {}", one.text, other.text))
    });
    finding("installers could take either of two wheels", pairs, "move the one from an earlier build away")
}

/// Flavours differ in their local labels, so those do not count.
fn mixed_versions(names: &[FileName], is_one_release: bool) -> Vec<Error> {
    let mut releases = BTreeMap::<String, BTreeMap<_, BTreeSet<String>>>::new();
    for name in names {
        let owner = if is_one_release { "the release".to_owned() } else { name.project.clone() };
        releases
            .entry(owner)
            .or_default()
            .entry(name.version.clone().without_local())
            .or_default()
            .insert(name.text.clone());
    }
    let mixed = releases.iter().filter(|(_, versions)| versions.len() > 1);
    Vec::from_iter(mixed.filter_map(|(owner, versions)| {
        finding(
            &format!("{owner} has more than one version"),
            versions.iter().map(|(version, files)| format!("{version}: {}", crate::error::first_few(files))),
            "move the wheels of the other versions out of the folder",
        )
    }))
}
