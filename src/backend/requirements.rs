//! Sorts a cell's build requirements into what to install and what whlfactory stands in for.

use pep440_rs::Operator::{LessThan, LessThanEqual, NotEqual};
use pep440_rs::{VersionSpecifier, VersionSpecifiers};
use pep508_rs::VersionOrUrl;
use serde::Serialize;

use super::request::Request;
use crate::error::{Error, Result};
use crate::project::Project;
use crate::python::BuildSystem;
use crate::system::limits::EXPRESSION;
use crate::wheel::Requirement;

/// What a cell's build needs installed.
#[derive(Debug, Default, Serialize)]
pub struct Requirements {
    pub packages: Vec<String>,
    /// Empty if the cell does not build with these.
    pub cmake: Vec<VersionSpecifier>,
    pub ninja: Vec<VersionSpecifier>,
    /// The oldest release that the project asks for of the backend that we stand in for.
    pub backend_floor: Option<String>,
}

impl Requirements {
    /// Those of `[build-system]`, then `more`, then the recipe's. We stand in for scikit-build-core.
    pub fn of(request: &Request, more: Vec<String>) -> Result<Self> {
        let Request { project, flavour, interpreter, placeholders, .. } = request;
        let written = placeholders.fill_all(flavour.layer.build.or_default().requires.items())?;
        let markers = interpreter.marker_environment()?;
        let mut sorted = Self::default();
        for text in [project.pyproject.build_system.requires.clone(), more, written].concat() {
            let requirement = Requirement::parse(&text)?;
            let versions = match &requirement.unmarked.version_or_url {
                Some(VersionOrUrl::VersionSpecifier(versions)) => versions.to_vec(),
                _ => Vec::new(),
            };
            match requirement.unmarked.name.as_ref() {
                name if !["cmake", "ninja", "scikit-build-core"].contains(&name) => {
                    sorted.packages.push(text)
                }
                _ if !requirement.applies_to(&markers) => {}
                "cmake" => sorted.cmake.extend(versions),
                "ninja" => sorted.ninja.extend(versions),
                _ => sorted.backend_floor = lower_bound(&versions),
            }
        }
        Ok(sorted)
    }
}

fn lower_bound(versions: &[VersionSpecifier]) -> Option<String> {
    let is_lower_bound =
        |specifier: &&VersionSpecifier| !matches!(specifier.operator(), LessThan | LessThanEqual | NotEqual);
    let lowest = versions.iter().filter(is_lower_bound).map(VersionSpecifier::version).min()?;
    Some(lowest.to_string())
}

/// Parses the value of the setting `key`.
pub fn specifiers(text: &str, key: &str) -> Result<VersionSpecifiers> {
    EXPRESSION.check_text(&format!("`{key}`"), text)?;
    let hint = "write a specifier such as \">=3.26\"";
    text.parse().map_err(|_| Error::input(format!("`{key}` is {text:?}")).hint(hint))
}

/// The project's own backend, as its hooks are called.
pub fn build_system(project: &Project) -> BuildSystem {
    let written = &project.pyproject.build_system;
    BuildSystem {
        requires: written.requires.clone(),
        backend: written.build_backend.clone(),
        backend_path: written.backend_path.clone(),
    }
}
