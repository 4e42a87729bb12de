//! `whlfactory verify`.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum};

use super::outputs::{Content, OutputFile};
use super::print::print_path;
use super::select::{cache_dir, everything};
use super::verify_report::{Recorder, VerifyReport};
use crate::audit::finding;
use crate::error::{Error, Result, counted};
use crate::event::Observer;
use crate::plan::{Release, Selection};
use crate::release::{Checks, Comparison, Verdict, compare, count, coverage, distributions_under, verify};
use crate::system::files::name_of;

/// The flags of `verify`.
#[derive(Args)]
pub struct VerifyArguments {
    /// Wheels and sdists, or their folders. A folder with no wheel stands for its subfolders too
    #[arg(value_name = "DIR", required = true)]
    paths: Vec<PathBuf>,
    /// Also check the rules that this index applies to uploads
    #[arg(long = "for", value_name = "INDEX")]
    index: Option<Index>,
    /// Show what has changed since the last release in this folder, or on the index at this address
    #[arg(long, value_name = "OLD")]
    against: Option<String>,
    /// Write the files, findings and changes to this file, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    expected: Expected,
}

#[derive(Clone, Copy, ValueEnum)]
enum Index {
    Pypi,
}

/// The flags that `verify` and `publish` share: what to check the wheels against.
#[derive(Args)]
pub struct Expected {
    /// Check that no wheel of this recipe or project folder is missing
    #[arg(long, value_name = "PATH")]
    recipe: Option<PathBuf>,
    /// With --recipe, take the wheels to expect from the project's [tool.cibuildwheel] too
    #[arg(long, env = "WHLFACTORY_CIBUILDWHEEL", value_parser = BoolishValueParser::new())]
    cibuildwheel: bool,
    /// Libraries that the wheels may leave out, written as in `runtime.external`
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    external: Vec<String>,
    /// This project's file size limit on PyPI
    #[arg(long, value_name = "SIZE", default_value = "100MiB")]
    size_limit: ByteSize,
}

impl Expected {
    pub fn verify(&self, wheels: &[PathBuf], for_pypi: bool, observer: &dyn Observer) -> Result<Verdict> {
        let open = |path| {
            Release::open(path, &Selection { cibuildwheel: self.cibuildwheel, ..everything()? })
                .map_err(Error::into_input)
        };
        let matrix = self.recipe.as_deref().map(open).transpose()?;
        let checks = Checks {
            pypi: for_pypi.then_some(self.size_limit),
            external: matrix.iter().flat_map(Release::external).chain(self.external.clone()).collect(),
            is_one_release: matrix.is_some(),
        };
        let mut verdict = verify(wheels, &checks, observer)?;
        let names = Vec::from_iter(wheels.iter().map(|wheel| name_of(wheel)));
        let Some(matrix) = matrix else { return Ok(verdict) };
        let coverage = coverage(&matrix, &names);
        let build = "build them and gather them in this folder, or take them out of the recipe";
        verdict.findings.extend(finding("the wheels of some cells are missing", coverage.missing, build));
        if let Some(version) = matrix.version {
            let fault = format!("the project's version is {version}, and these wheels have another");
            let cure = "build the release again, into an empty folder";
            verdict.findings.extend(finding(&fault, coverage.other_versions, cure));
        }
        if let Some(warning) = finding("some optional flavours have no wheels", coverage.left_out, build) {
            observer.warn(&warning);
        }
        if let Some(warning) =
            finding("`linux` has left out wheels that could be had", coverage.not_had, build)
        {
            observer.warn(&warning);
        }
        Ok(verdict)
    }
}

/// Returns the findings.
pub fn run(arguments: &VerifyArguments, terminal: &dyn Observer) -> Result<Vec<Error>> {
    let file =
        arguments.report.as_deref().map(|path| OutputFile::check(Content::Report, path)).transpose()?;
    let mut report = VerifyReport::default();
    let recorder = Recorder::new(terminal);
    let mut failures = check(arguments, &mut report, &recorder).unwrap_or_else(|error| vec![error]);
    if let Some(file) = file {
        failures.extend(file.write(&report.to_json(&failures, &recorder.into_warnings())).err());
    }
    Ok(failures)
}

fn check(arguments: &VerifyArguments, report: &mut VerifyReport, recorder: &Recorder) -> Result<Vec<Error>> {
    let files = distributions_under(&arguments.paths, recorder)?;
    let verdict = arguments.expected.verify(&files, arguments.index.is_some(), recorder)?;
    report.add_files(&files, &verdict);
    let Verdict { sound, mut findings, .. } = verdict;
    for file in &sound {
        print_path(file);
    }
    let closing = format!("checked {}: {}", count(&files), counted(findings.len(), "finding"));
    if let Some(place) = &arguments.against {
        match compare(&files, place, &cache_dir()?, recorder) {
            Ok(comparison) => {
                show(&comparison, recorder);
                report.comparison = comparison;
            }
            Err(error) => findings.push(error),
        }
    }
    recorder.note(&closing);
    Ok(findings)
}

fn show(Comparison { against, changes }: &Comparison, recorder: &Recorder) {
    if against.is_empty() {
        let warning = Error::input("--against names no earlier release of this project");
        return recorder
            .warn(&warning.hint("unless this is the first, check the folder or the index's address"));
    }
    // The report has a list of its own for these.
    for change in changes {
        recorder.terminal.warn(change);
    }
    recorder.note(&format!("compared with {}: {}", against.join(", "), counted(changes.len(), "change")));
}
