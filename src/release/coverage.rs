//! Holds a set of wheels against the cells of a release, by their file names.

use std::collections::BTreeSet;

use pep440_rs::Version;
use regex::Regex;

use crate::plan::{CiJob, Release};
use crate::platform::Platform;
use crate::python::{Request, is_published};
use crate::wheel::FileName;

/// How a set of wheels falls short of a release.
#[derive(Default)]
pub struct Coverage {
    /// The cells that no wheel is for.
    pub missing: Vec<String>,
    /// The optional jobs that have no wheel at all.
    pub left_out: Vec<String>,
    /// The cells that no wheel is for, where the release wants only what can be had.
    pub not_had: Vec<String>,
    /// The wheels of another version than the project's, if that is written down.
    pub other_versions: Vec<String>,
}

/// With no `python` in the recipe, each job needs the interpreters that any has.
pub fn coverage(release: &Release, file_names: &[String]) -> Coverage {
    let mut wheels = Vec::from_iter(file_names.iter().flat_map(|name| FileName::of_distribution(name)));
    let seen = BTreeSet::from_iter(wheels.iter().flat_map(FileName::interpreters));
    let seen = Vec::from_iter(seen.iter().filter_map(|tag| Request::of_tag(tag)));
    let is_other = |wheel: &&FileName| {
        let public = |version: &Version| version.clone().without_local();
        release.version.as_ref().is_some_and(|version| public(version) != public(&wheel.version))
    };
    let other_versions = wheels.iter().filter(is_other).map(|wheel| wheel.text.clone()).collect();
    let is_named = |wheel: &FileName, name: &String| wheel.is(name, &wheel.version.to_string());
    wheels.retain(|wheel| {
        !release.jobs.iter().flat_map(|job| &job.library_wheel).any(|name| is_named(wheel, name))
    });
    let mut coverage = Coverage { other_versions, ..Coverage::default() };
    for job in &release.jobs {
        let own = Vec::from_iter(wheels.iter().filter(|wheel| comes_from(release, wheel, job)));
        let mut wanted = if job.python.is_empty() { seen.clone() } else { job.python.clone() };
        // Nobody has asked by name for an interpreter that no machine can fetch.
        if job.can_lack_wheels
            || job.python.is_empty() && job.target.libc.is_some() && job.target.is_foreign()
        {
            wanted.retain(|python| can_be_fetched(python, &job.target));
        }
        if own.is_empty() && (job.optional || wanted.is_empty()) {
            if !job.can_lack_wheels {
                let list = if job.optional { &mut coverage.left_out } else { &mut coverage.missing };
                list.push(job.name.clone());
            }
            continue;
        }
        let unserved = wanted.iter().filter(|python| !own.iter().any(|wheel| serves(wheel, python)));
        let list = if job.can_lack_wheels { &mut coverage.not_had } else { &mut coverage.missing };
        list.extend(unserved.map(|python| format!("{} for Python {python}", job.name)));
    }
    coverage
}

fn can_be_fetched(python: &Request, platform: &Platform) -> bool {
    matches!(python, Request::Release(release) if is_published(release, platform))
}

/// The job that makes such a wheel.
pub fn job_of<'a>(release: &'a Release, wheel: &FileName) -> Option<&'a CiJob> {
    release.jobs.iter().find(|job| comes_from(release, wheel, job))
}

/// A wheel that fits several jobs is from the one that says most about it.
fn comes_from(release: &Release, wheel: &FileName, job: &CiJob) -> bool {
    let rank = |job: &CiJob| {
        (job.distribution.is_some(), job.label.as_ref().map_or(0, String::len), job.target.libc.is_some())
    };
    gives(job, wheel) && !release.jobs.iter().any(|other| rank(other) > rank(job) && gives(other, wheel))
}

fn gives(job: &CiJob, wheel: &FileName) -> bool {
    let words = |text: &str| {
        Vec::from_iter(text.to_lowercase().split(['-', '_', '.']).filter(|word| !word.is_empty())).join(".")
    };
    let has_label = match &job.label {
        // A project's own version may have a local part; a flavour with no label differs from the rest by it.
        None => wheel.label().is_none() || job.flavour.is_none(),
        Some(label) => {
            let pattern = format!(r"(^|\.){}$", regex::escape(&words(label)).replace(r"\*", r"[\d.]*"));
            wheel.label().is_some_and(|own| Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(&own)))
        }
    };
    has_label
        && job.distribution.as_ref().is_none_or(|name| words(name) == words(&wheel.project))
        && wheel.platforms.iter().any(|tag| job.target.takes(tag))
}

fn serves(wheel: &FileName, python: &Request) -> bool {
    python.tag().is_none_or(|tag| wheel.serves(&tag))
}
