//! Which platforms some names stand for, once cibuildwheel's settings have had their say.

use super::selection::Selection;
use super::{cibuildwheel, interpreters};
use crate::backend;
use crate::error::Result;
use crate::manylinux::glibc_named;
use crate::platform::{ALL_LINUX, Os, Platform};
use crate::project::Project;
use crate::project::cibuildwheel::{Config, identifier};

/// A platform to build for.
#[derive(Clone)]
pub struct Wanted {
    pub platform: Platform,
    /// Whether only those of its wheels are wanted that can be had.
    pub is_optional: bool,
}

/// The selection of a run, with the platforms that cibuildwheel's settings choose or leave.
pub fn with_cibuildwheel_platforms(project: &Project, selection: &Selection) -> Result<Selection> {
    let mut settled = selection.clone();
    if project.cibuildwheel.is_none() {
        return Ok(settled);
    }
    let mut wanted = if selection.platforms.is_empty() {
        by_archs(project, selection)?
    } else if selection.has_several_platforms() {
        by_names(project, selection, &selection.platforms)?
    } else {
        Vec::new()
    };
    if wanted.is_empty() {
        return Ok(settled);
    }
    settled.has_implied_platforms = selection.platforms.is_empty();
    // This machine's own wheels keep the tree and the names that they have without the others.
    if settled.has_implied_platforms
        && let Some(own) = wanted.iter_mut().find(|it| !it.platform.is_foreign())
    {
        own.platform = Platform::host();
    }
    settled.platforms = wanted.iter().map(|it| it.platform.name()).collect();
    settled.optional_platforms =
        wanted.iter().filter(|it| it.is_optional).map(|it| it.platform.name()).collect();
    Ok(settled)
}

/// The Linux platforms of cibuildwheel's `archs`. Empty where a run has only one platform: on another system, with
/// the machine's own compilers, or where a build tool's variable names the target.
pub fn by_archs(project: &Project, selection: &Selection) -> Result<Vec<Wanted>> {
    let Some(config) = &project.cibuildwheel else { return Ok(Vec::new()) };
    let host = Platform::host();
    if host.processor().is_none()
        || has_own_compilers(project, selection)?
        || backend::implied_platform(&selection.variables).is_some()
    {
        return Ok(Vec::new());
    }
    config.check_system(&host)?;
    let wants_musl = config.names_musllinux()?;
    let platforms = config.linux_platforms(&host)?.into_iter();
    let wanted =
        platforms.map(|platform| Wanted { is_optional: platform.is_musl() && !wants_musl, platform });
    let mut wanted = keep_selected(project, selection, config, wanted.collect())?;
    // Wheels that come only by default must not stop the others.
    if !can_share_a_run(project, &wanted)? && wanted.iter().any(|it| !it.is_optional) {
        wanted.retain(|it| !it.is_optional);
    }
    Ok(wanted)
}

/// `names` are as in `--platform`. With cibuildwheel's settings, `linux` stands for those of `archs`.
pub fn by_names(project: &Project, selection: &Selection, names: &[String]) -> Result<Vec<Wanted>> {
    let mut platforms = Platform::all_named(names)?;
    let is_named = |platform: &Platform| names.contains(&platform.name());
    if let Some(config) = &project.cibuildwheel
        && names.iter().any(|name| name == ALL_LINUX)
    {
        let host = Platform::host();
        let native = if host.os == Os::Linux { host } else { Platform::new(Os::Linux, "x86_64") };
        let of_archs = config.linux_platforms(&native)?;
        platforms.retain(|platform| is_named(platform) || of_archs.contains(platform));
    }
    let wanted = platforms.into_iter().map(|platform| Wanted { is_optional: !is_named(&platform), platform });
    match &project.cibuildwheel {
        Some(config) => keep_selected(project, selection, config, wanted.collect()),
        None => Ok(wanted.collect()),
    }
}

/// Whether one run is likely to serve all the Linux platforms among these. They would share what a command compiles.
pub fn can_share_a_run(project: &Project, wanted: &[Wanted]) -> Result<bool> {
    let Some(config) = &project.cibuildwheel else { return Ok(true) };
    let linux =
        Vec::from_iter(wanted.iter().map(|it| &it.platform).filter(|platform| platform.os == Os::Linux));
    if linux.len() < 2 {
        return Ok(true);
    }
    for platform in linux {
        if cibuildwheel::builds(project, config, platform)?.iter().any(|build| build.seems_to_compile()) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Drops the platforms of which the settings select no build. If that is all of them, the first is left to say so.
fn keep_selected(
    project: &Project,
    selection: &Selection,
    config: &Config,
    all: Vec<Wanted>,
) -> Result<Vec<Wanted>> {
    let mut kept = Vec::new();
    for wanted in &all {
        if is_selected(project, selection, config, &wanted.platform)? {
            kept.push(wanted.clone());
        }
    }
    if kept.is_empty() {
        kept.extend(all.into_iter().take(1));
    }
    Ok(kept)
}

fn is_selected(
    project: &Project,
    selection: &Selection,
    config: &Config,
    platform: &Platform,
) -> Result<bool> {
    let listed = interpreters::listed(project, selection)?;
    let named = if selection.python.is_empty() { &listed } else { &selection.python };
    let has_builds = !config.pythons(platform, &cibuildwheel::requires_python(project)?)?.is_empty();
    for request in named {
        let is_selected = match request.version() {
            Some(_) => config.selects(&identifier(&request.to_string(), platform), platform.os)?,
            None => has_builds && request.may_serve(platform),
        };
        if is_selected {
            return Ok(true);
        }
    }
    Ok(named.is_empty() && has_builds)
}

/// Whether the flag, or else the recipe, says `manylinux: none`.
fn has_own_compilers(project: &Project, selection: &Selection) -> Result<bool> {
    let layer = project.file.recipe.layer_for(&Default::default(), Os::Linux);
    let written =
        layer.build.or_default().manylinux.get().map(|text| project.placeholders.fill(text)).transpose()?;
    Ok(selection.manylinux.clone().or(written).is_some_and(|name| glibc_named(&name) == Ok(None)))
}
