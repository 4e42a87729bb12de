//! A whole release as the recipe describes it: what each machine is to build. None of their tools is needed.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use super::selection::Selection;
use super::{flavour, interpreters};
use crate::error::{Error, Result};
use crate::platform::Platform;
use crate::project::Project;
use crate::project::cibuildwheel::identifier;
use crate::project::recipe::{self, GpuToolkit, Text};
use crate::python::Request;
use crate::system::limits::CELLS;
use crate::system::process::check_interrupt;

/// The jobs that make all of a project's wheels.
pub struct Release {
    pub jobs: Vec<CiJob>,
    /// `None` if only the project's backend knows.
    pub version: Option<pep440_rs::Version>,
}

/// One flavour on one platform, whose interpreters share its core.
#[derive(Serialize)]
pub struct CiJob {
    pub name: String,
    pub platform: String,
    pub flavour: Option<String>,
    /// `None` for a platform that GitHub has no runner for.
    pub runner: Option<String>,
    /// Empty means every interpreter that the machine has.
    pub python: Vec<Request>,
    pub optional: bool,
    /// The value for `--manylinux`. `None` where the project's own settings choose, or where it cannot serve.
    pub manylinux: Option<&'static str>,
    #[serde(skip)]
    pub distribution: Option<String>,
    #[serde(skip)]
    pub library_wheel: Option<String>,
    /// The version's local label, with `*` for the digits that only the toolkit can tell.
    #[serde(skip)]
    pub label: Option<String>,
    #[serde(skip)]
    pub target: Platform,
    #[serde(skip)]
    external: Vec<String>,
}

impl Release {
    pub fn open(path: &Path, selection: &Selection) -> Result<Self> {
        let sdists = tempfile::tempdir()?;
        Self::new(&selection.open(path, sdists.path(), &())?, selection)
    }

    pub fn new(project: &Project, selection: &Selection) -> Result<Self> {
        let recipe = &project.file.recipe;
        project.check_platforms()?;
        let names =
            if selection.platforms.is_empty() { recipe.platforms.items() } else { &selection.platforms };
        let platforms = if names.is_empty() { selection.targets()? } else { Platform::all_named(names)? };
        let flavours = flavour::selected(project, selection, None)?;
        let is_named = recipe.flavour_count() > 0;
        let mut jobs: Vec<CiJob> = Vec::new();
        let mut refusal = None;
        for platform in &platforms {
            let python = interpreters::requested(project, selection, platform)?;
            for (name, flavour) in &flavours {
                check_interrupt()?;
                CELLS.check("the matrix", jobs.len())?;
                if !flavour.is_for(platform) {
                    continue;
                }
                if flavour.gpu.get().is_some()
                    && let Err(error) = flavour::check_has_gpus(platform)
                {
                    if !flavour.optional.or_default() {
                        refusal = Some(error.context(format!("cannot build the flavour {name}")));
                    }
                    continue;
                }
                let job =
                    CiJob::new(project, selection, platform, is_named.then_some(name), flavour, &python)?;
                if jobs.iter().all(|known| known.name != job.name) {
                    jobs.push(job);
                }
            }
        }
        if let Some(error) = refusal {
            return Err(error);
        }
        if jobs.is_empty() {
            return Err(Error::input("no chosen flavour is for these platforms")
                .hint("check the flavours' `platforms`"));
        }
        let version = project.table.as_ref().and_then(|table| table.get("version")?.as_str()?.parse().ok());
        Ok(Self { jobs, version })
    }

    /// Every entry of `runtime.external`.
    pub fn external(&self) -> Vec<String> {
        Vec::from_iter(BTreeSet::from_iter(self.jobs.iter().flat_map(|job| job.external.clone())))
    }
}

/// The label of a flavour's toolkit, with `*` for the digits that the flavour's name does not give.
fn toolkit_label(name: Option<&String>, flavour: &recipe::Flavour) -> Option<String> {
    if let Some(GpuToolkit::Hip) = flavour.gpu.get()?.toolkit.get() {
        return Some("rocm*".to_owned());
    }
    // `cuda12` and `cuda13` must not pass for each other.
    let name = name.map_or("", String::as_str);
    let major = String::from_iter(name.chars().skip("cuda".len()).take(2).take_while(char::is_ascii_digit));
    Some(format!("cu{major}*"))
}

impl CiJob {
    fn new(
        project: &Project,
        selection: &Selection,
        target: &Platform,
        name: Option<&String>,
        flavour: &recipe::Flavour,
        python: &[Request],
    ) -> Result<Self> {
        let recipe = &project.file.recipe;
        let platform = target.name();
        let layer = recipe.layer_for(flavour, target.os);
        let placeholders =
            project.placeholders.with("flavour", name.map_or(flavour::UNNAMED, String::as_str));
        let variables = flavour::with_defaults(selection, &layer, &placeholders);
        let placeholders = placeholders.with_variables(&variables);
        let written =
            flavour.runners.entries().chain(recipe.runners.entries()).find(|(key, _)| *key == platform);
        let usual = target.ci_runner().map(str::to_owned);
        let toolkit = toolkit_label(name, flavour);
        let wheel = layer.wheel.or_default();
        let mut external =
            placeholders.with("python.version", "*").fill_all(layer.runtime.or_default().external.items())?;
        if let Some(config) = &project.cibuildwheel {
            for python in python {
                let identifier = identifier(&python.to_string(), target);
                let build = config.build(&identifier, target.os, &project.pyproject.dependency_groups)?;
                external.extend(build.repair.external);
            }
        }
        let fill = |text: Option<&Text>| text.map(|text| placeholders.fill(text)).transpose();
        let is_chosen = layer.build.or_default().manylinux.get().is_some()
            || wheel.platform_tag.get().is_some()
            || project.cibuildwheel.is_some();
        let has_compilers = target.has_manylinux_compilers() && toolkit.as_deref() != Some("rocm*");
        Ok(Self {
            manylinux: (has_compilers && !is_chosen).then_some("2_28"),
            name: name.map_or(platform.clone(), |name| format!("{platform}-{name}")),
            flavour: name.cloned(),
            runner: fill(written.map(|(_, text)| text))?.or(usual),
            python: python.to_vec(),
            optional: flavour.optional.or_default(),
            distribution: fill(wheel.name.get())?.or(project.name().map(str::to_owned)),
            library_wheel: fill(wheel.library_wheel.get())?,
            label: flavour::label(name.map(String::as_str), &layer, &placeholders, toolkit)?,
            target: target.clone(),
            external,
            platform,
        })
    }
}
