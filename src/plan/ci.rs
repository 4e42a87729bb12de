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
use crate::project::recipe::{self, GpuToolkit};
use crate::python::Request;
use crate::system::limits::CELLS;
use crate::system::process::check_interrupt;

const RUNNERS: [(&str, &str); 7] = [
    ("linux_x86_64", "ubuntu-24.04"),
    ("linux_aarch64", "ubuntu-24.04-arm"),
    ("win_amd64", "windows-2022"),
    ("win_arm64", "windows-11-arm"),
    ("macosx_arm64", "macos-15"),
    ("macosx_universal2", "macos-15"),
    ("macosx_x86_64", "macos-15-intel"),
];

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
        let platforms: Vec<Platform> = match (&selection.platform, recipe.platforms.items()) {
            (Some(name), _) => vec![Platform::named(name)?],
            (None, []) => vec![selection.target()?],
            (None, listed) => listed.iter().map(|name| Platform::named(name)).collect::<Result<_>>()?,
        };
        let (mut jobs, mut refusal) = (Vec::<CiJob>::new(), None);
        let (flavours, is_named) = (flavour::selected(project, selection, None)?, recipe.flavour_count() > 0);
        for platform in &platforms {
            let python = interpreters::requested(project, selection, platform)?;
            for (name, flavour) in &flavours {
                check_interrupt()?;
                CELLS.check("the matrix", jobs.len())?;
                if !flavour.is_for(platform) {
                    continue;
                }
                match flavour.gpu.get().map(|_| flavour::check_has_gpus(platform)).transpose() {
                    Ok(_) => {
                        let name = is_named.then_some(name);
                        let job = CiJob::new(project, selection, platform, name, flavour, &python)?;
                        jobs.extend(Some(job).filter(|job| jobs.iter().all(|known| known.name != job.name)));
                    }
                    Err(_) if flavour.optional.or_default() => {}
                    Err(error) => refusal = Some(error.context(format!("cannot build the flavour {name}"))),
                }
            }
        }
        let version = project.table.as_ref().and_then(|table| table.get("version")?.as_str()?.parse().ok());
        let nothing = || {
            Error::input("no chosen flavour is for these platforms").hint("check the flavours' `platforms`")
        };
        refusal.or_else(|| jobs.is_empty().then(nothing)).map_or(Ok(Self { jobs, version }), Err)
    }

    /// Every entry of `runtime.external`.
    pub fn external(&self) -> Vec<String> {
        Vec::from_iter(BTreeSet::from_iter(self.jobs.iter().flat_map(|job| job.external.clone())))
    }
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
        let (recipe, platform) = (&project.file.recipe, target.name());
        let layer = recipe.layer_for(flavour, target.os);
        let placeholders =
            project.placeholders.with("flavour", name.map_or(flavour::UNNAMED, String::as_str));
        let variables = flavour::with_defaults(selection, &layer, &placeholders);
        let placeholders = placeholders.with_variables(&variables);
        let written =
            flavour.runners.entries().chain(recipe.runners.entries()).find(|(key, _)| *key == platform);
        let usual = RUNNERS.iter().find(|(key, _)| *key == platform).map(|(_, runner)| runner.to_string());
        let major =
            name.iter().flat_map(|name| name.chars().skip(4).take(2).take_while(char::is_ascii_digit));
        let toolkit = flavour.gpu.get().map(|gpu| match gpu.toolkit.get() {
            Some(GpuToolkit::Hip) => "rocm*".to_owned(),
            // `cuda12` and `cuda13` must not pass for each other.
            _ => format!("cu{}*", String::from_iter(major)),
        });
        let wheel = layer.wheel.or_default();
        let mut external =
            placeholders.with("python.version", "*").fill_all(layer.runtime.or_default().external.items())?;
        for (config, python) in
            python.iter().filter_map(|python| Some((project.cibuildwheel.as_ref()?, python)))
        {
            let groups = &project.pyproject.dependency_groups;
            external.extend(
                config.build(&identifier(&python.to_string(), target), target.os, groups)?.repair.external,
            );
        }
        let is_chosen = layer.build.or_default().manylinux.get().is_some()
            || wheel.platform_tag.get().is_some()
            || project.cibuildwheel.is_some();
        let has_compilers =
            ["linux_x86_64", "linux_aarch64"].contains(&&*platform) && toolkit.as_deref() != Some("rocm*");
        Ok(Self {
            manylinux: (has_compilers && !is_chosen).then_some("2_28"),
            name: name.map_or(platform.clone(), |name| format!("{platform}-{name}")),
            flavour: name.cloned(),
            runner: written.map(|(_, text)| placeholders.fill(text)).transpose()?.or(usual),
            python: python.to_vec(),
            optional: flavour.optional.or_default(),
            distribution: (wheel.name.get().map(|name| placeholders.fill(name)).transpose()?)
                .or(project.name().map(str::to_owned)),
            library_wheel: wheel.library_wheel.get().map(|name| placeholders.fill(name)).transpose()?,
            label: flavour::label(name.map(String::as_str), &layer, &placeholders, toolkit)?,
            target: target.clone(),
            external,
            platform,
        })
    }
}
