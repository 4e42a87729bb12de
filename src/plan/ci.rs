//! A whole release as the recipe describes it: what each machine is to build. None of their tools is needed.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use super::selection::Selection;
use super::wanted::{self, Wanted};
use super::{flavour, interpreters};
use crate::error::{Error, Result};
use crate::platform::{ALL_LINUX, Platform};
use crate::project::Project;
use crate::project::cibuildwheel::identifier;
use crate::project::recipe::{self, GpuToolkit, Text};
use crate::python::Request;
use crate::system::limits::CELLS;
use crate::system::process::check_interrupt;

/// The platform whose runner builds all the `manylinux_` and `musllinux_` wheels.
const LINUX_BUILDER: &str = "manylinux_x86_64";

/// The jobs that make all of a project's wheels.
pub struct Release {
    /// One for each platform and flavour. `merged_jobs` are those that CI runs.
    pub jobs: Vec<CiJob>,
    /// `None` if only the project's backend knows.
    pub version: Option<pep440_rs::Version>,
}

/// One flavour on one platform, whose interpreters share its core.
#[derive(Clone, Serialize)]
pub struct CiJob {
    pub name: String,
    pub platform: String,
    pub flavour: Option<String>,
    /// `None` for a platform that GitHub has no runner for.
    pub runner: Option<String>,
    /// The runner that tests its wheels again, if the recipe names one.
    pub test_runner: Option<String>,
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
    /// Whether only those of its wheels are wanted that can be had, as under `linux`.
    #[serde(skip)]
    pub can_lack_wheels: bool,
    /// Whether it is a part of its flavour's one job for Linux.
    #[serde(skip)]
    is_merged: bool,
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
        let platforms = platforms(project, selection)?;
        // Only `linux` can say that a platform is optional, and it is one job.
        let can_merge = platforms.iter().any(|wanted| wanted.is_optional)
            || wanted::can_share_a_run(project, &platforms)?;
        let flavours = flavour::selected(project, selection, None)?;
        let is_named = recipe.flavour_count() > 0;
        let mut jobs: Vec<CiJob> = Vec::new();
        let mut refusal = None;
        for wanted in &platforms {
            let python = interpreters::requested(project, selection, &wanted.platform)?;
            for (name, flavour) in &flavours {
                check_interrupt()?;
                CELLS.check("the matrix", jobs.len())?;
                let platform = match platform_of(flavour, &wanted.platform) {
                    Ok(Some(platform)) => platform,
                    Err(error) if !flavour.optional.or_default() => {
                        refusal = Some(error.context(format!("cannot build the flavour {name}")));
                        continue;
                    }
                    _ => continue,
                };
                let mut job =
                    CiJob::new(project, selection, &platform, is_named.then_some(name), flavour, &python)?;
                job.can_lack_wheels =
                    wanted.is_optional && flavour.gpu.get().is_none() && job.platform != LINUX_BUILDER;
                job.is_merged &= can_merge;
                if job.can_lack_wheels && !job.is_merged {
                    return Err(Error::input(format!(
                        "`{ALL_LINUX}` is one job, so {} cannot have its own runner",
                        job.platform
                    ))
                    .hint(format!("list the platforms in place of `{ALL_LINUX}`")));
                }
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

    /// The jobs, with one for all the `manylinux_` and `musllinux_` platforms of each flavour.
    pub fn merged_jobs(&self) -> Vec<CiJob> {
        let mut merged: Vec<CiJob> = Vec::new();
        for job in &self.jobs {
            let is_sibling = |other: &&CiJob| other.is_merged && other.flavour == job.flavour;
            if !job.is_merged {
                merged.push(job.clone());
            } else if !merged.iter().any(|other| is_sibling(&other)) {
                merged.push(merge(&Vec::from_iter(self.jobs.iter().filter(is_sibling))));
            }
        }
        merged
    }

    /// Every entry of `runtime.external`.
    pub fn external(&self) -> Vec<String> {
        Vec::from_iter(BTreeSet::from_iter(self.jobs.iter().flat_map(|job| job.external.clone())))
    }
}

/// Those of the flag, else of the recipe, else of cibuildwheel's `archs`, else this machine's.
fn platforms(project: &Project, selection: &Selection) -> Result<Vec<Wanted>> {
    let listed = project.file.recipe.platforms.items();
    let names = if selection.platforms.is_empty() { listed } else { &selection.platforms };
    if !names.is_empty() {
        let platforms = wanted::by_names(project, selection, names)?;
        check_distinct(&platforms)?;
        return Ok(platforms);
    }
    let of_archs = wanted::by_archs(project, selection)?;
    if of_archs.iter().any(|wanted| wanted.platform.is_foreign()) {
        return Ok(of_archs);
    }
    Ok(vec![Wanted { platform: selection.target()?, is_optional: false }])
}

fn check_distinct(platforms: &[Wanted]) -> Result<()> {
    for (index, Wanted { platform, .. }) in platforms.iter().enumerate() {
        if let Some(other) = platforms[..index].iter().find(|other| other.platform.has_binaries_of(platform))
        {
            let problem =
                format!("{} and {} could give the same wheels", other.platform.name(), platform.name());
            return Err(Error::input(problem).hint("name only one of them"));
        }
    }
    Ok(())
}

/// What a flavour is built for where a release has `platform`. `None` if it has no wheels there.
fn platform_of(flavour: &recipe::Flavour, platform: &Platform) -> Result<Option<Platform>> {
    if !flavour.is_for(platform) {
        return Ok(None);
    }
    let Some(gpu) = flavour.gpu.get() else { return Ok(Some(platform.clone())) };
    flavour::check_has_gpus(platform)?;
    if platform.libc.is_none() {
        return Ok(Some(platform.clone()));
    }
    // GPU code is never cross-compiled. Another processor needs a machine of its own, which the flavour must ask for.
    let names = flavour.platforms.items();
    let is_asked_for =
        names.contains(&platform.name()) || !platform.is_musl() && names.contains(&platform.plain_tag());
    if platform.name() != LINUX_BUILDER && !is_asked_for {
        return Ok(None);
    }
    if platform.is_musl() {
        let problem = format!("neither CUDA nor HIP can be built for {}", platform.name());
        return Err(Error::input(problem).hint("take it out of the flavour's `platforms`"));
    }
    // HIP has a compiler of its own, so it cannot promise an old glibc.
    let is_hip = matches!(gpu.toolkit.get(), Some(GpuToolkit::Hip));
    let libc = if is_hip { None } else { platform.libc };
    Ok(Some(Platform { libc, ..platform.clone() }))
}

/// One job in place of several of the same flavour and runner.
fn merge(parts: &[&CiJob]) -> CiJob {
    let first = parts[0];
    let mut platforms = Vec::new();
    if parts.iter().any(|part| part.can_lack_wheels) {
        platforms.push(ALL_LINUX);
    }
    // A platform that is named beside `linux` must be whole.
    platforms.extend(parts.iter().filter(|part| !part.can_lack_wheels).map(|part| part.platform.as_str()));
    // Where cibuildwheel's settings select other Pythons for each platform, the build reads them again.
    let have_same_pythons = parts.iter().all(|part| part.python == first.python);
    CiJob {
        name: job_name(ALL_LINUX, first.flavour.as_ref()),
        platform: platforms.join(","),
        python: if have_same_pythons { first.python.clone() } else { Vec::new() },
        ..first.clone()
    }
}

fn job_name(platform: &str, flavour: Option<&String>) -> String {
    flavour.map_or(platform.to_owned(), |flavour| format!("{platform}-{flavour}"))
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
        let fill = |text: Option<&Text>| text.map(|text| placeholders.fill(text)).transpose();
        let written = |platform: &str| {
            let mut runners = flavour.runners.entries().chain(recipe.runners.entries());
            fill(runners.find(|(key, _)| *key == platform).map(|(_, text)| text))
        };
        let mut runner = written(&platform)?;
        let mut is_merged = false;
        let is_gpu_elsewhere = flavour.gpu.get().is_some() && platform != LINUX_BUILDER;
        if target.libc.is_some() && !is_gpu_elsewhere {
            let usual = Platform::named(LINUX_BUILDER)?.ci_runner().map(str::to_owned);
            let shared = written(LINUX_BUILDER)?.or(written(ALL_LINUX)?).or(usual);
            runner = runner.or(shared.clone());
            is_merged = runner == shared;
        }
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
        let is_chosen = layer.build.or_default().manylinux.get().is_some()
            || wheel.platform_tag.get().is_some()
            || project.cibuildwheel.is_some()
            || target.libc.is_some();
        let has_compilers = target.has_manylinux_compilers() && toolkit.as_deref() != Some("rocm*");
        Ok(Self {
            manylinux: (has_compilers && !is_chosen).then_some("2_28"),
            name: job_name(&platform, name),
            flavour: name.cloned(),
            runner: runner.or(target.ci_runner().map(str::to_owned)),
            test_runner: fill(layer.test.or_default().runner.get())?,
            python: python.to_vec(),
            optional: flavour.optional.or_default(),
            distribution: fill(wheel.name.get())?.or(project.name().map(str::to_owned)),
            library_wheel: fill(wheel.library_wheel.get())?,
            label: flavour::label(name.map(String::as_str), &layer, &placeholders, toolkit)?,
            target: target.clone(),
            can_lack_wheels: false,
            is_merged,
            external,
            platform,
        })
    }
}
