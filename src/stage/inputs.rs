//! What a cell's contents are chosen from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::filter::{FileFilter, Filter, Patterns};
use super::generate::Generate;
use super::rules::{Rule, Take};
use super::templates::{self, BUILD_INFO, BuildInfo, Values};
use crate::error::Result;
use crate::python::Interpreter;

/// What the project and its recipe say of the wheel's files.
#[derive(Clone, Debug, Serialize)]
pub struct Layout {
    /// From a place in the wheel to a folder or file. `None`: look for a package named like the project.
    pub packages: Option<BTreeMap<String, PathBuf>>,
    pub sdist: FileFilter,
    pub exclude: Vec<String>,
    pub generate: Vec<Generate>,
    pub rules: Vec<Rule>,
}

/// All that one cell's contents are chosen from.
pub struct StageInputs<'a> {
    pub layout: &'a Layout,
    pub source: &'a Path,
    /// The folders that hold build trees, which no package takes in.
    pub trees: &'a [PathBuf],
    /// What the backend installed: `platlib`, `data`, `headers`, `scripts` and `metadata`. Or `wheel`, with a whole
    /// wheel's files in their places.
    pub installed: &'a Path,
    /// The libraries and modules that this cell's build makes.
    pub linked: &'a [PathBuf],
    /// What other cells have built into the source folder.
    pub made_by_others: &'a [PathBuf],
    /// The names to look for when the layout lists no packages.
    pub package_names: &'a [String],
    pub interpreter: &'a Interpreter,
    pub values: &'a Values,
}

impl StageInputs<'_> {
    pub(super) fn filter(&self) -> Result<Filter<'_>> {
        Filter::new(&self.layout.sdist, self.source, self.trees)
    }
}

impl Layout {
    /// Where its packages and rules look for files.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        let packages = self.packages.iter().flat_map(BTreeMap::values).map(PathBuf::as_path);
        packages.chain(self.rules.iter().filter_map(|rule| match &rule.take {
            Take::Path(start) | Take::Glob { folder: start, .. } => Some(start.as_path()),
            Take::Template(_) => None,
        }))
    }

    /// Refuses a pattern that is not valid.
    pub fn check(&self) -> Result<()> {
        for lines in [&self.exclude, &self.sdist.include, &self.sdist.exclude] {
            Patterns::new(lines)?;
        }
        Ok(())
    }
}

impl BuildInfo {
    /// Whether a rule asks for the `build-info` template.
    pub fn is_staged(layout: &Layout) -> bool {
        layout.rules.iter().filter_map(Rule::template).any(|name| templates::find(name) == Ok(BUILD_INFO))
    }
}
