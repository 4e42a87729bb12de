//! The main command.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::arguments::BuildOptions;
use super::outputs::{self, Content, OutputFile};
use super::select::Select;
use super::terminal::{Terminal, Verbosity, shown};
use super::{cache, disks, github, old_systems, signals, table};
use crate::error::{Error, Kind, Result};
use crate::event::Observer;
use crate::plan::Selection;
use crate::project::is_sdist;
use crate::run::{self, CellReport, Report, RunOptions, Status, Tested};
use crate::system::files::{check_writable, children, name_of};
use crate::wheel::SdkFormat;

const HEADINGS: [&str; 6] = ["wheel", ">size", ">compiled", ">reused", ">time", "result"];

/// Returns what failed.
pub fn run(mut select: Select, mut flags: BuildOptions) -> Vec<Error> {
    // In `--timings recipes/demo` the word is the project.
    let is_project = |path: &mut PathBuf| {
        path.is_dir() || is_sdist(path) || path.extension().is_some_and(|it| it == "yaml" || it == "yml")
    };
    select.path = select.path.or_else(|| flags.timings.as_mut()?.take_if(is_project));
    let terminal = Terminal::new(match (flags.quiet, flags.verbose) {
        (true, _) => Verbosity::Quiet,
        (_, true) => Verbosity::Verbose,
        _ => Verbosity::Normal,
    });
    let report_file =
        match flags.report.as_deref().map(|path| OutputFile::check(Content::Report, path)).transpose() {
            Ok(file) => file,
            Err(error) => return vec![error],
        };
    let mut report = build(&select, &flags, report_file.as_ref(), &terminal).unwrap_or_else(refused);
    // After a signal no program starts, which the plan may have taken for a missing tool.
    if signals::was_received() && report.cells.is_empty() {
        report = refused(Error::interrupted());
    }
    for archive in report.cells.iter().filter_map(|cell| cell.wheel.as_ref()?.sdk.as_ref()) {
        terminal.note(&format!("SDK archive: {}", shown(archive)));
    }
    let wheels = report.cells.iter().flat_map(|cell| &cell.wheel);
    let library_wheels = BTreeSet::from_iter(wheels.flat_map(|wheel| &wheel.library_wheel));
    for (kind, file) in library_wheels
        .into_iter()
        .map(|it| ("library wheel", it))
        .chain(report.sdist.iter().map(|it| ("sdist", it)))
    {
        terminal.note(&format!(
            "{kind}: {} ({})",
            name_of(file),
            table::size(file.metadata().map_or(0, |it| it.len()))
        ));
    }
    if !report.cells.is_empty() {
        if github::is_in_actions() && !flags.verbose && !flags.quiet {
            github::fold_logs(&report);
        }
        let (rows, closing) = closing_table(&report);
        let width = console::Term::stderr().size_checked().map_or(usize::MAX, |(_, columns)| columns.into());
        terminal.note(&format!("\n{}\n{closing}", table::render_within(width, HEADINGS, rows.clone())));
        old_systems::note(&report).inspect(|note| terminal.note(note));
        github::summarise(HEADINGS, &rows, &closing).unwrap_or_else(|error| terminal.warn(&error));
    }
    if let Some(file) = report_file {
        let json = report.to_json();
        report.failures.extend(file.write(&json).err());
    }
    report.failures
}

fn refused(error: Error) -> Report {
    let mut report = Report::new(0);
    report.fail(error);
    report
}

fn build(
    select: &Select,
    flags: &BuildOptions,
    report_file: Option<&OutputFile>,
    terminal: &Terminal,
) -> Result<Report> {
    let selection = select.selection()?;
    let _in_use = cache::use_parts(&selection.cache_dir)?;
    let project = select.project(&selection, &selection.cache_dir.join("sdists-v1"), terminal)?;
    super::terminal::set_source(&project.source);
    selection.unused_settings(&project).inspect(|note| terminal.note(note));
    let default = project.build_root.join("timings.html");
    let timings = flags.timings.as_ref().map(|path| path.as_ref().unwrap_or(&default));
    let timings = timings.map(|path| OutputFile::check(Content::Timeline, path)).transpose()?;
    let own_files = report_file.into_iter().chain(&timings).map(|file| file.path.clone());
    let folder = |path: &Path, flag: &str| output_folder(path, flag, flags.resume, terminal);
    let out_dir = folder(&flags.out_dir, "--out-dir")?;
    let sdk = flags.sdk.as_deref().map(|path| folder(path, "--sdk")).transpose()?;
    let options = RunOptions {
        out_dir,
        sdk: sdk.map(|folder| (folder, flags.sdk_format.unwrap_or(SdkFormat::Zip))),
        sdist: flags.sdist && select.hook.is_none(),
        jobs: jobs(flags, &selection)?,
        lanes: flags.lanes.map(NonZeroUsize::get),
        memory: flags.memory,
        resume: flags.resume,
        keep_going: flags.keep_going,
        offline: select.offline,
        test: !flags.no_test,
        prepare: !flags.no_prepare,
        compression: flags.compression,
        cache_limit: flags.cache_limit.as_u64(),
        epoch: number(&selection, "SOURCE_DATE_EPOCH")?,
        checksums: flags.report.is_some(),
        own_files: own_files.collect(),
    };
    report_file.into_iter().chain(&timings).try_for_each(|file| file.check_apart(&options))?;
    if flags.sdk_format.is_some() && flags.sdk.is_none() {
        terminal.warn(&Error::input("--sdk-format does nothing without --sdk").hint("add --sdk DIR"));
    }
    let mut report = run::build(&project, &selection, &options, terminal);
    // A tool that fails for want of space may be reported as missing, which is a fault of the input.
    if report.failures.iter().any(|failure| matches!(failure.kind, Kind::Step | Kind::Input)) {
        let written = [&*project.build_root, &selection.cache_dir, &std::env::temp_dir()];
        disks::full(&written).into_iter().for_each(|error| report.fail(error));
    }
    if let Some(file) = timings.filter(|_| !report.cells.is_empty()) {
        match file.write(&super::timeline::page(&report, &project.source)) {
            Ok(()) => terminal.note(&format!("timeline: {}", shown(&file.path))),
            Err(error) => report.fail(error),
        }
    }
    Ok(report)
}

fn output_folder(path: &Path, flag: &str, resume: bool, terminal: &Terminal) -> Result<PathBuf> {
    let folder = outputs::folder(path)?;
    let is_output = |file: &PathBuf| [".whl", ".sdk."].iter().any(|part| name_of(file).contains(part));
    match check_writable(&folder).map_err(|error| error.hint(format!("name another folder with {flag}"))) {
        // The run may find that it has nothing to write.
        Err(error) if resume && children(&folder).iter().any(is_output) => terminal.warn(&error),
        outcome => outcome?,
    }
    Ok(folder)
}

fn jobs(flags: &BuildOptions, selection: &Selection) -> Result<usize> {
    let mut jobs: Option<NonZeroUsize> = flags.jobs;
    for name in ["MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"] {
        if jobs.is_none() {
            jobs = number(selection, name)?;
        }
    }
    Ok(jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get))
}

fn number<T: std::str::FromStr>(selection: &Selection, name: &str) -> Result<Option<T>> {
    let wrong = |text| {
        Error::input(format!("{name} is {text:?}")).hint("set it to a positive whole number, or unset it")
    };
    let text = selection.variables.get(name).map(|text| text.trim()).filter(|text| !text.is_empty());
    text.map(|text| text.parse().map_err(|_| wrong(text))).transpose()
}

/// The rows of the table that ends a run, and the line under them.
fn closing_table(report: &Report) -> (Vec<[String; 6]>, String) {
    let row = |cell: &CellReport| {
        let time = format!("{:.1} s", cell.seconds);
        let Some(wheel) = &cell.wheel else {
            let state = if cell.status == Status::Failed { "failed" } else { "not built" };
            return [cell.id.clone(), "-".into(), "-".into(), "-".into(), time, state.into()];
        };
        let state = match (cell.status, wheel.test) {
            (Status::Skipped, Tested::Passed) => "up to date".to_owned(),
            (Status::Skipped, Tested::No) => "up to date, not tested".to_owned(),
            (_, Tested::Passed) => {
                let verb = if wheel.ran_test_command { "tested" } else { "imported" };
                format!("{verb} on {}", wheel.tested_on.join(", "))
            }
            (_, Tested::No) => "not tested".to_owned(),
        };
        let [compiled, reused] = [cell.build.compiled, cell.build.reused].map(|count| count.to_string());
        [name_of(&wheel.path), table::size(wheel.size), compiled, reused, time, state]
    };
    let wheels = report.cells.iter().filter(|cell| cell.wheel.is_some()).count();
    let all = crate::error::counted(report.cells.len(), "wheel");
    (report.cells.iter().map(row).collect(), format!("{wheels} of {all} in {:.1} s", report.seconds))
}
