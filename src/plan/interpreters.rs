//! Chooses the interpreters, and checks them all before anything is built.

use pep440_rs::VersionSpecifiers;

use super::cibuildwheel;
use super::selection::Selection;
use crate::error::{Error, Result};
use crate::platform::Platform;
use crate::project::Project;
use crate::python::{Finder, Interpreter, Request, allows_series};

/// The interpreters of a matrix.
pub struct Interpreters {
    pub found: Vec<Interpreter>,
    /// Those that are not installed. They have no cells until they are fetched.
    pub missing: Vec<Request>,
    /// Whether none was named, so that all installed ones were taken.
    pub took_installed: bool,
    /// What looked for them, and can fetch the others.
    pub finder: Finder,
}

impl Interpreters {
    /// Says why a missing interpreter cannot be fetched, if that is known beforehand.
    pub fn check_fetchable(&self, request: &Request, platform: &Platform, offline: bool) -> Result<()> {
        if !offline {
            return self.finder.check_fetchable(request, platform);
        }
        let both = if platform.is_foreign() {
            format!(" both for {} and for this machine", platform.name())
        } else {
            String::new()
        };
        Err(Error::input(format!("cannot find Python {request}{both}"))
            .hint("run without --offline to fetch it, or name its folder in `python-search`"))
    }
}

/// Refuses an interpreter's path that serves none of the run's platforms.
pub fn check_paths(project: &Project, selection: &Selection, platforms: &[Platform]) -> Result<()> {
    let listed = listed(project, selection)?;
    for request in if selection.python.is_empty() { &listed } else { &selection.python } {
        if !platforms.iter().any(|platform| request.may_serve(platform)) {
            return Err(Error::input(format!("{request} is a Python for none of the chosen platforms"))
                .hint("add its platform to --platform, or leave it out"));
        }
    }
    Ok(())
}

pub fn choose(project: &Project, selection: &Selection, platform: &Platform) -> Result<Interpreters> {
    let finder = selection.finder(project)?;
    let listed = listed(project, selection)?;
    let allowed = project.requires_python()?;
    let mut requests = wanted(project, selection, platform, &listed)?;
    if requests.is_empty() {
        return installed(finder, platform, &allowed);
    }
    if selection.has_several_platforms() {
        requests.retain(|request| request.may_serve(platform));
    }
    if requests.is_empty() {
        return Err(Error::input(format!("none of the named Pythons is for {}", platform.name()))
            .hint("add a version, or the path of one for that platform"));
    }
    let mut choice = Interpreters { found: Vec::new(), missing: Vec::new(), took_installed: false, finder };
    for request in &requests {
        let found = choice.finder.find_for(request, platform)?;
        let is_listed = |entry: &Request| {
            entry.covers(request) || found.as_ref().is_some_and(|found| entry.admits(found))
        };
        if !listed.is_empty() && !listed.iter().any(is_listed) {
            return Err(not_listed(project, request, &listed));
        }
        let fits = match &found {
            Some(found) => allowed.contains(&found.version.only_release()),
            None => may_fit(request, &allowed),
        };
        if !fits {
            return Err(outside_requires_python(&request.to_string(), &allowed));
        }
        match found {
            Some(found) if choice.found.iter().any(|known| known.executable == found.executable) => {}
            Some(found) => {
                found.check_buildable()?;
                choice.found.push(found);
            }
            None if request.is_yet_to_come() => {
                let error =
                    Error::input(format!("cannot find Python {request}, and no such release exists yet"));
                return Err(error.hint("check the number; `whlfactory doctor` lists the installed ones"));
            }
            None => choice.missing.push(request.clone()),
        }
    }
    Ok(choice)
}

/// The interpreters that the flags or the recipe name, whether this machine has them or not.
pub fn requested(project: &Project, selection: &Selection, platform: &Platform) -> Result<Vec<Request>> {
    let listed = listed(project, selection)?;
    let allowed = project.requires_python()?;
    let requests = wanted(project, selection, platform, &listed)?;
    for request in requests.iter().filter(|request| request.version().is_some()) {
        if !listed.is_empty() && !listed.iter().any(|entry| entry.covers(request) || request.covers(entry)) {
            return Err(not_listed(project, request, &listed));
        }
        if !may_fit(request, &allowed) {
            return Err(outside_requires_python(&request.to_string(), &allowed));
        }
    }
    Ok(requests)
}

fn wanted(
    project: &Project,
    selection: &Selection,
    platform: &Platform,
    listed: &[Request],
) -> Result<Vec<Request>> {
    if !selection.python.is_empty() {
        return Ok(selection.python.clone());
    }
    match &project.cibuildwheel {
        Some(config) => cibuildwheel::requests(project, config, platform, listed),
        None => Ok(listed.to_vec()),
    }
}

/// The recipe's `python`.
pub(super) fn listed(project: &Project, selection: &Selection) -> Result<Vec<Request>> {
    // An installer goes by `requires-python` alone.
    if selection.hook.is_some() {
        return Ok(Vec::new());
    }
    let parse = |text: &String| text.parse().map_err(|error| project.file.point_at(error, text));
    project.file.recipe.python.items().iter().map(parse).collect()
}

fn not_listed(project: &Project, request: &Request, listed: &[Request]) -> Error {
    let names: Vec<String> = listed.iter().map(Request::to_string).collect();
    let error = Error::input(format!("Python {request} is not in the recipe's list: {}", names.join(", ")));
    project.file.point_at(error.hint("choose among those, or add it to `python`"), "python:")
}

pub fn outside_requires_python(python: &str, allowed: &VersionSpecifiers) -> Error {
    Error::input(format!("Python {python} is outside the project's requires-python, {allowed}"))
        .hint("choose others with --python")
}

/// Whether a fetch might bring a release that `requires-python` allows.
fn may_fit(request: &Request, allowed: &VersionSpecifiers) -> bool {
    match request {
        Request::Release(series) if series.patch.is_none() => allows_series(allowed, series.minor),
        _ => request.version().is_some_and(|version| allowed.contains(&version)),
    }
}

/// The installed CPythons. A `manylinux_` or `musllinux_` platform also gets the versions that this machine has.
fn installed(finder: Finder, platform: &Platform, allowed: &VersionSpecifiers) -> Result<Interpreters> {
    let fits =
        |python: &Interpreter| python.is_usual_cpython() && allowed.contains(&python.version.only_release());
    let mut found = finder.all_for(platform);
    found.retain(fits);
    let mut missing = Vec::new();
    if platform.is_foreign() && platform.libc.is_some() {
        for own in finder.all().into_iter().filter(fits) {
            if found.iter().all(|known| known.name() != own.name()) {
                missing.push(own.name().parse()?);
            }
        }
    }
    if found.is_empty() && missing.is_empty() {
        return Err(Error::input(format!(
            "no installed CPython for {} has headers and fits requires-python {allowed}",
            platform.name()
        ))
        .hint("name one, as in --python 3.12, and it will be fetched"));
    }
    Ok(Interpreters { found, missing, took_installed: true, finder })
}
