//! `whlfactory plan`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::arguments::Format;
use super::print::print_data;
use super::select::Select;
use super::{github, table};
use crate::backend::Flavour;
use crate::error::Result;
use crate::event::Observer;
use crate::plan::{
    Cell, CiJob, LeftOut, Outline, Plan, Release, Selection, Target, flavour_metadata, left_out_warning,
    missing_toolkit, with_cibuildwheel_platforms,
};
use crate::platform::{Os, Platform};
use crate::project::{Project, cibuildwheel};
use crate::wheel::{escape_name, escape_version};

const FORMAT: u32 = 1;

/// One cell, as `plan` prints it.
#[derive(Clone, Default, Serialize)]
struct Row {
    platform: String,
    flavour: Option<String>,
    python: String,
    /// `None` if it is yet to be found or fetched.
    interpreter: Option<PathBuf>,
    /// `None` where the row comes from the recipe alone.
    backend: Option<&'static str>,
    name: Option<String>,
    /// `None` if only the project's backend knows.
    version: Option<String>,
    label: Option<String>,
    #[serde(skip)]
    build_tag: Option<String>,
    tag: Option<String>,
    /// `None` if only the binaries can tell.
    platform_tag: Option<String>,
    /// cibuildwheel's name for the cell, with `--cibuildwheel`.
    identifier: Option<String>,
    tested_on: Vec<String>,
    toolkit: Option<PathBuf>,
    archs: Vec<String>,
    /// The size of each file that `runtime.bundle` brings.
    libraries: BTreeMap<PathBuf, u64>,
    /// Whether the row comes from the recipe alone, with no look at this machine.
    #[serde(skip)]
    is_from_recipe: bool,
}

/// All that `plan` prints of the cells.
struct Listing {
    /// The first platform's name.
    platform: String,
    rows: Vec<Row>,
    left_out: Vec<LeftOut>,
}

pub fn run(format: Format, select: &Select, terminal: &dyn Observer) -> Result<()> {
    let selection = select.selection()?;
    let sdists = tempfile::tempdir()?;
    let project = select.project(&selection, sdists.path(), terminal)?;
    let text = match format {
        Format::Github => {
            print_data(&github::matrix(&Release::new(&project, &selection)?)?);
            return Ok(());
        }
        Format::Table => {
            let listing = cells(&project, &selection, select.offline, false, terminal)?;
            render(&listing.rows)
        }
        Format::Json => {
            let is_release = project.file.recipe.platforms.get().is_some();
            let Listing { platform, rows, left_out } =
                cells(&project, &selection, select.offline, is_release, terminal)?;
            let jobs = match Release::new(&project, &selection) {
                Ok(release) => release.merged_jobs(),
                Err(error) => {
                    terminal.warn(&error);
                    Vec::new()
                }
            };
            let json = serde_json::json!({
                "format": FORMAT, "platform": platform, "cells": rows, "left_out": left_out, "jobs": jobs,
            });
            format!("{json:#}")
        }
    };
    // An interrupted search has not found all there is.
    crate::system::process::check_interrupt()?;
    print_data(&text);
    Ok(())
}

/// The table of the cells. It names their platforms if there are several.
fn render(rows: &[Row]) -> String {
    let has_several = rows.iter().any(|row| row.platform != rows[0].platform);
    let line = |row: &Row| {
        let mut line = columns(row);
        if has_several {
            line[0] = Vec::from_iter([row.platform.clone()].into_iter().chain(row.flavour.clone())).join("/");
        }
        line
    };
    let first = if has_several { "platform" } else { "flavour" };
    table::render(
        [first, "python", "wheel", "architectures", ">libraries", "interpreter"],
        rows.iter().map(line),
    )
}

/// A row for each cell. With `is_release` a missing toolkit is only a warning, since
/// the machine that plans a release need not be one that builds it.
fn cells(
    project: &Project,
    selection: &Selection,
    offline: bool,
    is_release: bool,
    terminal: &dyn Observer,
) -> Result<Listing> {
    let here = Platform::host().name();
    let from_recipe =
        |platform: &String, rows| Listing { platform: platform.clone(), rows, left_out: Vec::new() };
    // The plan of a Linux release is for this machine. Any other platform may be built elsewhere.
    let is_for_elsewhere = |platform: &Platform| {
        platform.name() != here && (platform.libc.is_none() || Platform::host().os != Os::Linux)
    };
    if Platform::all_named(&selection.platforms)?.iter().any(is_for_elsewhere) {
        let rows = recipe_rows(&Release::new(project, selection)?, |_| true);
        return Ok(from_recipe(&selection.platforms[0], rows));
    }
    if is_release && let Some(lack) = missing_toolkit(project, selection)? {
        terminal.warn(&lack);
        let is_here = |job: &&CiJob| job.target.has_binaries_of(&Platform::host());
        return Ok(from_recipe(&here, recipe_rows(&Release::new(project, selection)?, is_here)));
    }
    let selection = &with_cibuildwheel_platforms(project, selection)?;
    let mut outline = Outline::new(project, selection, terminal)?;
    outline.give_up_unfetchable(offline)?;
    let plan = outline.into_plan(project, selection, terminal)?;
    if let Some(warning) = left_out_warning(&plan.outline.left_out) {
        terminal.warn(&warning);
    }
    if plan.cells.iter().any(|cell| cell.build.chooses_tag()) {
        terminal.note(
            "the project's own backend (pep517) makes the wheels, and may give one for several Pythons",
        );
    }
    let mut rows = Vec::new();
    for target in &plan.outline.targets {
        for flavour in &target.flavours {
            rows.extend(rows_of(project, &plan, target, flavour, terminal)?);
        }
    }
    Ok(Listing { platform: plan.outline.targets[0].platform.name(), rows, left_out: plan.outline.left_out })
}

/// The cells of the wanted jobs, as far as the recipe describes them.
fn recipe_rows(matrix: &Release, wanted: impl Fn(&&CiJob) -> bool) -> Vec<Row> {
    let rows = |job: &CiJob| {
        let label = job.label.as_ref().map(|label| label.replace('*', "?"));
        let row = |python| Row {
            platform: job.platform.clone(),
            flavour: job.flavour.clone(),
            python,
            name: job.distribution.clone(),
            version: matrix.version.as_ref().map(|version| labelled(version.to_string(), label.as_deref())),
            label: label.clone(),
            is_from_recipe: true,
            ..Row::default()
        };
        let named = Vec::from_iter(job.python.iter().map(|python| row(python.to_string())));
        if named.is_empty() { vec![row("?".to_owned())] } else { named }
    };
    matrix.jobs.iter().filter(wanted).flat_map(rows).collect()
}

fn rows_of(
    project: &Project,
    plan: &Plan,
    target: &Target,
    flavour: &Flavour,
    observer: &dyn Observer,
) -> Result<Vec<Row>> {
    let metadata = plan.metadata.as_ref().map(|metadata| flavour_metadata(flavour, metadata)).transpose()?;
    let mut libraries = BTreeMap::new();
    for known in plan.cells_of(flavour).take(1).flat_map(Cell::declared_libraries) {
        match known.files {
            Ok(files) => libraries.extend(files),
            Err(error) => observer.warn(&error),
        }
    }
    let written_name = flavour.wheel_name.as_deref().or(project.name());
    let version = match metadata {
        Some(metadata) => Some(metadata.version()),
        None => project.released("Version").map(|version| labelled(version, flavour.label.as_deref())),
    };
    let common = Row {
        platform: target.platform.name(),
        flavour: flavour.is_named.then(|| flavour.name.clone()),
        backend: plan.cells_of(flavour).next().map(|cell| cell.backend),
        name: written_name.map(str::to_owned).or_else(|| project.released("Name")),
        version,
        label: flavour.label.clone(),
        toolkit: flavour.gpu.as_ref().map(|gpu| gpu.toolkit.root.clone()),
        archs: flavour.gpu.iter().flat_map(|gpu| &gpu.archs).map(ToString::to_string).collect(),
        libraries,
        ..Row::default()
    };
    let found = plan.cells_of(flavour).map(|cell| Row {
        python: cell.interpreter.name(),
        interpreter: Some(cell.interpreter.executable.clone()),
        build_tag: cell.wheel.build_tag.clone(),
        tag: Some(cell.wheel.tag.text.clone()),
        platform_tag: cell.platform_tag(),
        identifier: cibuildwheel_identifier(project, &cell.interpreter.name(), &flavour.platform),
        tested_on: cell
            .tests
            .iter()
            .filter(|test| !test.is_skipped)
            .map(|test| test.interpreter.name())
            .collect(),
        ..common.clone()
    });
    let missing = target.interpreters.missing.iter();
    let missing = missing.map(|request| Row {
        python: request.to_string(),
        identifier: cibuildwheel_identifier(project, &request.to_string(), &flavour.platform),
        ..common.clone()
    });
    Ok(found.chain(missing).collect())
}

fn labelled(version: String, label: Option<&str>) -> String {
    let Some(label) = label else { return version };
    let joint = if version.contains('+') { '.' } else { '+' };
    format!("{version}{joint}{label}")
}

fn cibuildwheel_identifier(project: &Project, python: &str, platform: &Platform) -> Option<String> {
    project.cibuildwheel.is_some().then(|| cibuildwheel::identifier(python, platform))
}

/// The file's name as far as it is known, with `?` for each part that is not.
fn wheel_name(row: &Row) -> String {
    let name = row.name.as_deref().unwrap_or("?");
    let version = row.version.clone().unwrap_or_else(|| labelled("?".to_owned(), row.label.as_deref()));
    let mut parts = vec![
        escape_name(name).unwrap_or_else(|_| name.to_owned()),
        escape_version(&version).unwrap_or_else(|_| version.replace(['-', '_'], ".").to_lowercase()),
    ];
    parts.extend(row.build_tag.clone());
    parts.push(match &row.tag {
        Some(tag) => format!("{tag}-{}", row.platform_tag.as_deref().unwrap_or("?")),
        None => "?".to_owned(),
    });
    parts.join("-")
}

fn columns(row: &Row) -> [String; 6] {
    let or_dash = |text: String| if text.is_empty() { "-".to_owned() } else { text };
    let unfound = if row.is_from_recipe { "?" } else { "to be fetched" };
    let bytes: u64 = row.libraries.values().sum();
    [
        or_dash(row.flavour.clone().unwrap_or_default()),
        if row.tested_on.len() > 1 { row.tested_on.join(",") } else { row.python.clone() },
        wheel_name(row),
        or_dash(row.archs.join(",")),
        or_dash(if bytes > 0 { table::size(bytes) } else { String::new() }),
        row.interpreter.as_ref().map_or(unfound.to_owned(), |path| path.display().to_string()),
    ]
}
