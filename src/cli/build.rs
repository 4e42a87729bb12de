//! The main command.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::arguments::BuildOptions;
use super::outputs::{self, Content, OutputFile};
use super::select::Select;
use super::terminal::{Terminal, Verbosity, shown};
use super::{cache, signals, spent, summary, table};
use crate::error::{Error, FREE_SPACE, Kind, Result};
use crate::event::Observer;
use crate::plan::{Selection, with_cibuildwheel_platforms};
use crate::project::is_sdist;
use crate::run::{self, Report, RunOptions};
use crate::system::disk;
use crate::system::files::{check_writable, children, name_of};
use crate::wheel::SdkFormat;

/// A tool deletes what it could not finish, so a disk that it filled has a little room again.
const NEARLY_FULL: u64 = 4 << 20;

/// Returns what failed.
pub fn run(mut select: Select, mut flags: BuildOptions) -> Vec<Error> {
    // In `--timings recipes/demo` the word is the project.
    let is_project = |path: &mut PathBuf| {
        path.is_dir()
            || is_sdist(path)
            || path.extension().is_some_and(|suffix| suffix == "yaml" || suffix == "yml")
    };
    if select.path.is_none()
        && let Some(timings) = &mut flags.timings
    {
        select.path = timings.take_if(is_project);
    }
    let verbosity = if flags.quiet {
        Verbosity::Quiet
    } else if flags.verbose {
        Verbosity::Verbose
    } else {
        Verbosity::Normal
    };
    let terminal = Terminal::new(verbosity);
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
    summary::show(&report, verbosity, &terminal);
    for line in spent::lines(&report) {
        terminal.note(&line);
    }
    if let Some(file) = report_file
        && let Err(error) = file.write(&report.to_json())
    {
        report.failures.push(error);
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
    let selection = with_cibuildwheel_platforms(&project, &selection)?;
    if let Some(note) = selection.unused_settings(&project) {
        terminal.note(note);
    }
    let default = project.build_root.join("timings.html");
    let timings = flags.timings.as_ref().map(|path| path.as_ref().unwrap_or(&default));
    let timings = timings.map(|path| OutputFile::check(Content::Timeline, path)).transpose()?;
    let output_files = Vec::from_iter(report_file.into_iter().chain(&timings));
    let mut options = run_options(select, flags, &selection, &output_files, terminal)?;
    for file in output_files {
        file.check_apart(&options)?;
    }
    // Every run writes this timeline, and no wheel or sdist is to take it for a source.
    options.own_files.push(default.clone());
    if flags.sdk_format.is_some() && flags.sdk.is_none() {
        terminal.warn(&Error::input("--sdk-format does nothing without --sdk").hint("add --sdk DIR"));
    }

    let mut report = run::build(&project, &selection, &options, terminal);
    // A tool that fails for want of space may be reported as missing, which is a fault of the input.
    if report.failures.iter().any(|failure| matches!(failure.kind, Kind::Step | Kind::Input)) {
        let written = [&*project.build_root, &selection.cache_dir, &std::env::temp_dir()];
        if let Some(error) = written.into_iter().find_map(full_disk) {
            report.fail(error);
        }
    }
    if report.cells.is_empty() {
        return Ok(report);
    }
    let page = super::timeline::page(&report, &project.source);
    // Nobody has asked for this copy, so a file in its way is no failure.
    let _ = OutputFile::check(Content::Timeline, &default).and_then(|file| file.write(&page));
    if let Some(file) = timings {
        match file.write(&page) {
            Ok(()) => terminal.note(&format!("timeline: {}", shown(&file.path))),
            Err(error) => report.fail(error),
        }
    }
    Ok(report)
}

fn run_options(
    select: &Select,
    flags: &BuildOptions,
    selection: &Selection,
    output_files: &[&OutputFile],
    terminal: &Terminal,
) -> Result<RunOptions> {
    let folder = |path: &Path, flag: &str| output_folder(path, flag, flags.resume, terminal);
    let out_dir = folder(&flags.out_dir, "--out-dir")?;
    let sdk = flags.sdk.as_deref().map(|path| folder(path, "--sdk")).transpose()?;
    Ok(RunOptions {
        out_dir,
        sdk: sdk.map(|folder| (folder, flags.sdk_format.unwrap_or(SdkFormat::Zip))),
        sdist: flags.sdist && select.hook.is_none(),
        jobs: jobs(flags, selection)?,
        lanes: flags.lanes.map(NonZeroUsize::get),
        memory: flags.memory,
        resume: flags.resume,
        keep_going: flags.keep_going,
        offline: select.offline,
        test: !flags.no_test,
        prepare: !flags.no_prepare,
        compression: flags.compression,
        cache_limit: flags.cache_limit.as_u64(),
        epoch: number(selection, "SOURCE_DATE_EPOCH")?,
        checksums: flags.report.is_some(),
        own_files: output_files.iter().map(|file| file.path.clone()).collect(),
    })
}

/// An error if the folder's disk is full. Tools often blame something else then, as CMake blames the compiler.
fn full_disk(folder: &Path) -> Option<Error> {
    let (bytes, has_inodes) = folder.ancestors().find_map(disk::room)?;
    let left = if !has_inodes {
        "no inodes left".to_owned()
    } else if bytes < NEARLY_FULL {
        format!("{} left", table::size(bytes))
    } else {
        return None;
    };
    Some(Error::step(format!("the disk that holds {} is full: {left}", folder.display())).hint(FREE_SPACE))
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
