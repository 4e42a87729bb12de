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
use crate::plan::{Cell, CiJob, Outline, Plan, Release, Selection, flavour_metadata, missing_toolkit};
use crate::platform::Platform;
use crate::project::{Project, cibuildwheel};
use crate::wheel::{escape_name, escape_version};

const FORMAT: u32 = 1;

/// One cell, as `plan` prints it.
#[derive(Clone, Default, Serialize)]
struct Row {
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
            let (_, rows) = cells(&project, &selection, select.offline, false, terminal)?;
            let headings = ["flavour", "python", "wheel", "architectures", ">libraries", "interpreter"];
            table::render(headings, rows.iter().map(columns))
        }
        Format::Json => {
            let is_release = project.file.recipe.platforms.get().is_some();
            let (platform, rows) = cells(&project, &selection, select.offline, is_release, terminal)?;
            let jobs = match Release::new(&project, &selection) {
                Ok(release) => release.jobs,
                Err(error) => {
                    terminal.warn(&error);
                    Vec::new()
                }
            };
            let json =
                serde_json::json!({"format": FORMAT, "platform": platform, "cells": rows, "jobs": jobs});
            format!("{json:#}")
        }
    };
    // An interrupted search has not found all there is.
    crate::system::process::check_interrupt()?;
    print_data(&text);
    Ok(())
}

/// The platform's name, and a row for each of its cells. With `is_release` a missing toolkit is only a warning, since
/// the machine that plans a release need not be one that builds it.
fn cells(
    project: &Project,
    selection: &Selection,
    offline: bool,
    is_release: bool,
    terminal: &dyn Observer,
) -> Result<(String, Vec<Row>)> {
    let here = Platform::host().name();
    if let Some(platform) = &selection.platform
        && *platform != here
    {
        return Ok((platform.clone(), recipe_rows(&Release::new(project, selection)?, |_| true)));
    }
    if is_release && let Some(lack) = missing_toolkit(project, selection)? {
        terminal.warn(&lack);
        let rows = recipe_rows(&Release::new(project, selection)?, |job| job.platform == here);
        return Ok((here, rows));
    }
    let outline = Outline::new(project, selection, terminal)?;
    if offline {
        outline.interpreters.check_all_found(&outline.platform)?;
    }
    let plan = outline.into_plan(project, selection, terminal)?;
    if plan.cells.iter().any(|cell| cell.build.chooses_tag()) {
        terminal.note(
            "the project's own backend (pep517) makes the wheels, and may give one for several Pythons",
        );
    }
    let mut rows = Vec::new();
    for flavour in &plan.outline.flavours {
        rows.extend(rows_of(project, &plan, flavour, terminal)?);
    }
    Ok((plan.outline.platform.name(), rows))
}

/// The cells of the wanted jobs, as far as the recipe describes them.
fn recipe_rows(matrix: &Release, wanted: impl Fn(&&CiJob) -> bool) -> Vec<Row> {
    let rows = |job: &CiJob| {
        let label = job.label.as_ref().map(|label| label.replace('*', "?"));
        let row = |python| Row {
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

fn rows_of(project: &Project, plan: &Plan, flavour: &Flavour, observer: &dyn Observer) -> Result<Vec<Row>> {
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
    let missing = plan.outline.interpreters.missing.iter();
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
