//! `whlfactory plan`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::arguments::{Format, PlanArguments};
use super::terminal::{Terminal, Verbosity};
use super::{print_data, table};
use crate::error::Result;
use crate::event::Observer;
use crate::factory::{Flavour, Plan, Project};
use crate::stage::runtime;

const FORMAT: u32 = 1;

#[derive(Clone, Serialize)]
struct Row {
    flavour: Option<String>,
    python: String,
    /// `None` if it is yet to be fetched.
    interpreter: Option<PathBuf>,
    name: Option<String>,
    /// `None` if only the project's backend knows.
    version: Option<String>,
    label: Option<String>,
    tag: Option<String>,
    tested_on: Vec<String>,
    toolkit: Option<PathBuf>,
    archs: Vec<String>,
    /// The size of each file that `runtime.bundle` brings.
    libraries: BTreeMap<PathBuf, u64>,
}

pub fn run(arguments: &PlanArguments) -> Result<()> {
    let terminal = Terminal::new(Verbosity::Normal);
    let selection = arguments.select.selection()?;
    let sdists = tempfile::tempdir()?;
    let project = arguments.select.project(&selection, sdists.path())?;
    let plan = Plan::new(&project, &selection, &project.finder(&selection)?, &terminal)?;
    if arguments.select.offline {
        plan.check_all_found()?;
    }
    let mut rows = Vec::new();
    for flavour in &plan.flavours {
        rows.extend(rows_of(&project, &plan, flavour, &terminal)?);
    }
    print_data(&match arguments.format {
        Format::Json => format!(
            "{:#}",
            serde_json::json!({"format": FORMAT, "platform": plan.platform.name(), "cells": rows})
        ),
        Format::Table => table::render(
            ["flavour", "python", "wheel", "architectures", ">libraries", "interpreter"],
            rows.iter().map(columns),
        ),
    });
    Ok(())
}

fn rows_of(project: &Project, plan: &Plan, flavour: &Flavour, observer: &dyn Observer) -> Result<Vec<Row>> {
    let metadata = plan.metadata.as_ref().map(|metadata| flavour.metadata(metadata)).transpose()?;
    let mut libraries = BTreeMap::new();
    for known in flavour.cells.iter().take(1).flat_map(|cell| runtime::survey(&cell.runtime, &plan.platform))
    {
        match known.files {
            Ok(files) => libraries.extend(files),
            Err(error) => observer.warn(&error),
        }
    }
    let common = Row {
        flavour: flavour.is_named.then(|| flavour.name.clone()),
        python: String::new(),
        interpreter: None,
        name: flavour.wheel_name.as_deref().or(project.name()).map(str::to_owned),
        version: metadata.map(|metadata| metadata.version()),
        label: flavour.label.clone(),
        tag: None,
        tested_on: Vec::new(),
        toolkit: flavour.gpu.as_ref().map(|gpu| gpu.toolkit.root.clone()),
        archs: flavour.gpu.iter().flat_map(|gpu| &gpu.archs).map(ToString::to_string).collect(),
        libraries,
    };
    let found = flavour.cells.iter().map(|cell| Row {
        python: cell.interpreter.name(),
        interpreter: Some(cell.interpreter.executable.clone()),
        tag: Some(cell.tag.text.clone()),
        tested_on: cell
            .trials
            .iter()
            .filter(|_| !cell.skip_test)
            .map(|trial| trial.interpreter.name())
            .collect(),
        ..common.clone()
    });
    Ok(found
        .chain(plan.missing.iter().map(|request| Row { python: request.to_string(), ..common.clone() }))
        .collect())
}

fn columns(row: &Row) -> [String; 6] {
    let or_dash = |text: String| if text.is_empty() { "-".to_owned() } else { text };
    let unknown = |part: &Option<String>| part.clone().unwrap_or("?".to_owned());
    let version = row.version.clone().unwrap_or_else(|| {
        row.label.iter().fold("?".to_owned(), |version, label| format!("{version}+{label}"))
    });
    let bytes: u64 = row.libraries.values().sum();
    [
        or_dash(row.flavour.clone().unwrap_or_default()),
        if row.tested_on.len() > 1 { row.tested_on.join(",") } else { row.python.clone() },
        format!("{}-{version}-{}", unknown(&row.name), unknown(&row.tag)),
        or_dash(row.archs.join(",")),
        or_dash(if bytes > 0 { table::size(bytes) } else { String::new() }),
        row.interpreter.as_ref().map_or("to be fetched".to_owned(), |path| path.display().to_string()),
    ]
}
