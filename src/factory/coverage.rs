//! Which cells of a release a set of wheels leaves out, by their file names.

use std::collections::BTreeSet;

use regex::Regex;

use super::matrix::{Job, Matrix};
use crate::python::{Implementation, Request};

/// The parts of a wheel's file name.
struct Named<'a> {
    distribution: &'a str,
    version: &'a str,
    python: &'a str,
    abi: &'a str,
    platform: &'a str,
}

impl Matrix {
    /// The cells that none of these wheels is for. With no `python` in the recipe, each job needs what any has.
    pub fn missing(&self, file_names: &[String]) -> Vec<String> {
        let wheels: Vec<Named> = file_names.iter().filter_map(|name| Named::parse(name)).collect();
        let seen = BTreeSet::from_iter(wheels.iter().filter_map(Named::interpreter));
        let seen: Vec<Request> = seen.iter().filter_map(|name| name.parse().ok()).collect();
        let mut missing = Vec::new();
        for job in &self.jobs {
            let own: Vec<&Named> = wheels.iter().filter(|wheel| job.gives(wheel)).collect();
            let wanted = if job.python.is_empty() { &seen } else { &job.python };
            match (own.is_empty(), job.optional) {
                (true, true) => {}
                (true, false) if wanted.is_empty() => missing.push(job.name.clone()),
                _ => missing.extend(
                    (wanted.iter().filter(|python| !own.iter().any(|wheel| wheel.serves(python))))
                        .map(|python| format!("{} for Python {python}", job.name)),
                ),
            }
        }
        missing
    }
}

impl Job {
    fn gives(&self, wheel: &Named) -> bool {
        let words = |text: &str| {
            Vec::from_iter(
                text.to_lowercase().split(['-', '_', '.']).filter(|word| !word.is_empty()).map(str::to_owned),
            )
            .join(".")
        };
        let local = wheel.version.split_once('+').map(|(_, local)| local);
        let has_label = match &self.label {
            // A project's own version may have a local part; a flavour with no label differs from the rest by it.
            None => local.is_none() || self.flavour.is_none(),
            Some(label) => {
                let pattern = format!(r"(^|\.){}$", regex::escape(&words(label)).replace(r"\*", r"[\d.]*"));
                local.is_some_and(|local| Regex::new(&pattern).expect("it is escaped").is_match(local))
            }
        };
        has_label
            && self.distribution.as_ref().is_none_or(|name| words(name) == words(wheel.distribution))
            && wheel.platform.split('.').any(|tag| self.target.takes(tag))
    }
}

impl<'a> Named<'a> {
    fn parse(file_name: &'a str) -> Option<Self> {
        match *file_name.strip_suffix(".whl")?.split('-').collect::<Vec<_>>() {
            [distribution, version, .., python, abi, platform] => {
                Some(Self { distribution, version, python, abi, platform })
            }
            _ => None,
        }
    }

    /// The one interpreter that it is for, as `--python` would name it.
    fn interpreter(&self) -> Option<String> {
        let threading = if self.abi.ends_with('t') { "t" } else { "" };
        let cpython = self.python.strip_prefix("cp3").filter(|_| self.abi.starts_with("cp"));
        let cpython = cpython.map(|minor| format!("3.{minor}{threading}"));
        cpython.or_else(|| self.python.strip_prefix("pp3").map(|minor| format!("pypy3.{minor}")))
    }

    fn serves(&self, python: &Request) -> bool {
        let Request::Release(release) = python else { return true };
        let floor = |prefix: &str| {
            self.python
                .split('.')
                .filter_map(|tag| tag.strip_prefix(prefix))
                .map(|minor| minor.parse().unwrap_or(0))
                .min()
        };
        let has_stable_abi = release.implementation == Implementation::CPython && !release.free_threaded;
        match self.abi {
            "none" if self.python.starts_with("py") => {
                floor("py3").is_some_and(|floor: u32| floor <= release.minor)
            }
            "abi3" => has_stable_abi && floor("cp3").is_some_and(|floor| floor <= release.minor),
            _ => self
                .interpreter()
                .and_then(|name| name.parse::<Request>().ok())
                .is_some_and(|own| own.covers(python)),
        }
    }
}
