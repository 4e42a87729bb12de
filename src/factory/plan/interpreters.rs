//! Chooses the interpreters, and checks them all before anything is built.

use pep440_rs::{Version, VersionSpecifiers};

use super::Project;
use crate::error::{Error, Result};
use crate::factory::Selection;
use crate::platform::Platform;
use crate::python::{Finder, Implementation, Interpreter, Request};

#[derive(Default)]
pub struct Choice {
    pub found: Vec<Interpreter>,
    pub missing: Vec<Request>,
    pub took_installed: bool,
}

pub fn choose(
    project: &Project,
    selection: &Selection,
    platform: &Platform,
    finder: &Finder,
) -> Result<Choice> {
    let listed = listed(project)?;
    let allowed = project.requires_python()?;
    let requests = if selection.python.is_empty() { &listed } else { &selection.python };
    if requests.is_empty() {
        return installed(finder, platform, &allowed);
    }
    let mut choice = Choice::default();
    for request in requests {
        let found = finder.find_for(request, platform)?;
        let is_listed = |entry: &Request| {
            entry.covers(request) || found.as_ref().is_some_and(|found| entry.admits(found))
        };
        if !listed.is_empty() && !listed.iter().any(is_listed) {
            return Err(not_listed(project, request, &listed));
        }
        let candidates =
            found.as_ref().map_or_else(|| releases_of(request), |found| vec![found.version.clone()]);
        if !candidates.iter().any(|version| allowed.contains(&version.only_release())) {
            return Err(outside_requires_python(&request.to_string(), &allowed));
        }
        match found {
            Some(found) if choice.found.iter().any(|known| known.executable == found.executable) => {}
            Some(found) => {
                found.check_buildable()?;
                choice.found.push(found);
            }
            None => choice.missing.push(request.clone()),
        }
    }
    Ok(choice)
}

/// The interpreters that the flags or the recipe name, whether this machine has them or not.
pub fn requested(project: &Project, selection: &Selection) -> Result<Vec<Request>> {
    let (listed, allowed) = (listed(project)?, project.requires_python()?);
    let requests = if selection.python.is_empty() { &listed } else { &selection.python };
    for request in requests.iter().filter(|request| request.version().is_some()) {
        if !listed.is_empty() && !listed.iter().any(|entry| entry.covers(request) || request.covers(entry)) {
            return Err(not_listed(project, request, &listed));
        }
        if !releases_of(request).iter().any(|version| allowed.contains(version)) {
            return Err(outside_requires_python(&request.to_string(), &allowed));
        }
    }
    Ok(requests.clone())
}

fn listed(project: &Project) -> Result<Vec<Request>> {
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

/// The releases that a fetch might bring.
fn releases_of(request: &Request) -> Vec<Version> {
    let Some(version) = request.version() else { return Vec::new() };
    match *version.release() {
        [major, minor] => (0..30).map(|patch| Version::new([major, minor, patch])).collect(),
        _ => vec![version],
    }
}

fn installed(finder: &Finder, platform: &Platform, allowed: &VersionSpecifiers) -> Result<Choice> {
    let mut found = finder.all_for(platform);
    found.retain(|it| {
        it.implementation == Implementation::CPython
            && !it.free_threaded
            && allowed.contains(&it.version.only_release())
    });
    if found.is_empty() {
        return Err(Error::input(format!(
            "no installed CPython for {} has headers and fits requires-python {allowed}",
            platform.name()
        ))
        .hint("name one, as in --python 3.12, and it will be fetched"));
    }
    Ok(Choice { found, missing: Vec::new(), took_installed: true })
}
