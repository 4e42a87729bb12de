//! Looks for what would make a set of wheels fail to upload, to install or to load.

mod binaries;
mod binary;
mod links;
mod metadata;
mod pypi;
mod report;
mod set;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bytesize::{ByteSize, MIB};
use regex::regex;

use self::binaries::Binaries;
use self::report::{Findings, Report};
use super::folder::{about, is_sdist};
use super::sdist::Sdist;
use super::wheel::Wheel;
use crate::audit::{self, entry_points, paths};
use crate::bundle::{External, name};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::system::files::name_of;
use crate::system::process::check_interrupt;
use crate::wheel::{FileName, LibraryRecord};

/// The options of `verify`.
#[derive(Default)]
pub struct Checks {
    /// Adds PyPI's rules, with this limit on a file's size.
    pub pypi: Option<ByteSize>,
    /// As in `runtime.external`.
    pub external: Vec<String>,
    /// The wheels are one recipe's, so they share a version even under different names.
    pub is_one_release: bool,
}

/// What `verify` found in a set of wheels.
#[derive(Default)]
pub struct Verdict {
    /// The wheels that have no finding of their own.
    pub sound: Vec<PathBuf>,
    pub findings: Vec<Error>,
    /// The digest of the sources that a wheel was built from, by its path, if it says.
    pub sources: BTreeMap<PathBuf, String>,
}

pub fn verify(wheels: &[PathBuf], checks: &Checks, observer: &dyn Observer) -> Result<Verdict> {
    let external = External::new(&checks.external)?;
    let mut verdict = Verdict::default();
    for path in wheels {
        let mut report = Report::default();
        let failure = if is_sdist(path) {
            examine_sdist(path, checks, &mut report)
        } else {
            examine(path, wheels, checks, &external, &mut report)
        };
        check_interrupt()?;
        report.errors.extend(failure.err());
        for warning in report.warnings {
            observer.warn(&about(path, warning));
        }
        if let Some(sources) = report.sources {
            verdict.sources.insert(path.clone(), sources);
        }
        if report.errors.is_empty() {
            verdict.sound.push(path.clone());
        }
        verdict.findings.extend(report.errors.into_iter().map(|finding| about(path, finding)));
    }
    let names = Vec::from_iter(wheels.iter().flat_map(|path| FileName::of_distribution(&name_of(path))));
    verdict.findings.extend(set::mixed_versions(&names, checks.is_one_release));
    verdict.findings.extend(set::mixed_sources(&verdict.sources, checks.is_one_release));
    verdict.findings.extend(set::same_names(wheels));
    match set::ambiguous_pairs(&names) {
        // A recipe gives one wheel for each cell. Other releases have two on purpose, for old and new systems.
        Some(warning) if !checks.is_one_release => observer.warn(&warning),
        finding => verdict.findings.extend(finding),
    }
    Ok(verdict)
}

fn examine_sdist(path: &Path, checks: &Checks, report: &mut Report) -> Result<()> {
    let sdist = Sdist::open(path)?;
    let cure = "correct the project's metadata, and build again";
    report.errors.add(
        "its metadata is not valid",
        metadata::invalid_fields(&sdist.metadata, &sdist.name),
        cure,
    );
    if let Some(limit) = checks.pypi {
        pypi::check_sdist(&sdist, limit, &mut report.errors);
    }
    Ok(())
}

/// An error is a finding after which nothing more can be checked.
fn examine(
    path: &Path,
    release: &[PathBuf],
    checks: &Checks,
    external: &External,
    report: &mut Report,
) -> Result<()> {
    let mut wheel = Wheel::open(path)?;
    let wheel_file = wheel.own_text("WHEEL")?;
    metadata::check(&wheel, &wheel_file, report);
    if let Some(limit) = checks.pypi {
        pypi::check_wheel(&wheel, limit, &mut report.errors);
    }
    let mut binaries = Binaries::new(&wheel);
    report.errors.extend(wheel.read_all(binaries::format_of, |name, copy| binaries.add(name, copy))?);
    let is_ours = metadata::values(&wheel_file, "Generator").any(|tool| tool.starts_with("whlfactory "));
    let sources = regex!(r"(?m)^Generator: whlfactory .*\(sources ([0-9a-f]{8,64})\)").captures(&wheel_file);
    report.sources = sources.map(|found| found[1].to_owned());
    let record = wheel.library_record()?;
    if let Some(record) = &record {
        set::check_library_wheel(path, release, record, report);
    }
    let elsewhere =
        Vec::from_iter(record.iter().flat_map(|record| record.files.keys()).map(|path| name::base(path)));
    binaries.check(
        &wheel,
        &|library| external.has(library) || elsewhere.iter().any(|file| name::same(file, library)),
        record.as_ref().map(|record| LibraryRecord::folder_of(&record.wheel)),
        is_ours,
        report,
    );
    check_text(&mut wheel, is_ours, &mut report.audit)?;
    report.errors.extend(report.audit.errors());
    report.warnings.extend(report.audit.warnings());
    let list = if is_ours { &mut report.errors } else { &mut report.warnings };
    list.append(&mut report.errors_if_ours);
    Ok(())
}

/// Checks the entry points, and the files that tell other tools where things are.
fn check_text(wheel: &mut Wheel, is_ours: bool, report: &mut audit::Report) -> Result<()> {
    let files = wheel.archive.members.iter().map(|member| member.name.as_str());
    let has_requirements = wheel.metadata.get("Requires-Dist").is_some();
    entry_points::check(&wheel.entry_points, files, has_requirements, is_ours, report);
    let members = wheel
        .archive
        .members
        .iter()
        .filter(|member| member.size < MIB && paths::holds_locations(&member.name));
    for member in Vec::from_iter(members.cloned()) {
        wheel.archive.stream(&member, |text| {
            paths::check_locations(&member.name, text, report);
            Ok(())
        })?;
    }
    Ok(())
}
