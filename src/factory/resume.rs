//! Remembers all that a wheel was made from, so that `--resume` can tell whether it is still right.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::report::Wheel;
use super::{Cell, Flavour, Manner, Project, Selection};
use crate::backend::Summary;
use crate::error::Result;
use crate::files;
use crate::ledger::{Ledger, is_current};
use crate::process::Process;
use crate::stamp::{Stamp, digest};

#[derive(Serialize, Deserialize)]
pub struct Record {
    /// Of the cell's settings, the toolchain and the interpreters.
    pub settings: String,
    /// Of the project's folder, before the cell was configured.
    pub sources: String,
    pub metadata: String,
    /// The files that the build read or the wheel took, and the wheel itself.
    pub files: Ledger,
    /// Digests of the variables that the project's scripts read. A value may be a secret.
    pub variables: BTreeMap<String, Option<String>>,
    pub wheel: Wheel,
    pub summary: Summary,
}

impl Record {
    fn path(flavour: &Flavour, cell: &Cell) -> std::path::PathBuf {
        flavour.tree.state(&format!("wheel-{}", cell.interpreter.name()))
    }

    /// The cell's record, if nothing in it but perhaps the metadata is out of date.
    pub fn current(
        flavour: &Flavour,
        cell: &Cell,
        settings: &str,
        sources: &str,
        selection: &Selection,
    ) -> Option<Self> {
        files::load(&Self::path(flavour, cell)).filter(|record: &Self| {
            record.settings == settings
                && record.sources == sources
                && record.variables == values_of(record.variables.keys(), selection)
                && is_current(&record.files)
        })
    }

    pub fn save(&self, flavour: &Flavour, cell: &Cell) -> Result<()> {
        files::save(&Self::path(flavour, cell), self)
    }
}

pub fn values_of<'a>(
    names: impl IntoIterator<Item = &'a String>,
    selection: &Selection,
) -> BTreeMap<String, Option<String>> {
    // A shell sets these anew for every script.
    let lasting = names.into_iter().filter(|name| !matches!(name.as_str(), "_" | "PWD" | "OLDPWD" | "SHLVL"));
    lasting.map(|name| (name.clone(), selection.variables.get(name).map(digest))).collect()
}

/// A digest of what all cells of a run depend on.
pub fn run_settings(project: &Project, selection: &Selection, manner: &Manner) -> String {
    let steers_builds = |name: &str| {
        ["CMAKE_", "PIP_", "UV_", "SETUPTOOLS_", "SKBUILD_", "PKG_CONFIG"]
            .iter()
            .any(|start| name.starts_with(start))
            || ["_ROOT", "_DIR", "PATH"].iter().any(|end| name.ends_with(end))
                && !name.starts_with("WHLFACTORY_")
                && !name.starts_with("GITHUB_")
    };
    let variables: Vec<_> = selection
        .variables
        .iter()
        .filter(|(name, _)| steers_builds(name) && *name != "CMAKE_BUILD_PARALLEL_LEVEL")
        .collect();
    // Versions are often made from git's tags.
    let git = ["describe", "--tags", "--long", "--always"];
    let commit = Process::new("git").args(git).current_dir(&project.source).output().ok();
    let program = std::env::current_exe().ok().and_then(|path| Stamp::of(&path));
    let manner = (&manner.out_dir, manner.test, manner.prepare, manner.compression, manner.epoch);
    digest(format!("{variables:?} {commit:?} {program:?} {manner:?} {:?}", project.table))
}

pub fn cell_settings(run: &str, toolchain: &str, flavour: &Flavour, cell: &Cell) -> String {
    let headers = walkdir::WalkDir::new(&cell.interpreter.include).sort_by_file_name().into_iter().flatten();
    let headers = headers.map(walkdir::DirEntry::into_path).chain([cell.interpreter.config_header.clone()]);
    let files = headers.chain(cell.trials.iter().map(|trial| trial.interpreter.executable.clone()));
    let stamps: Vec<Option<Stamp>> = files.map(|path| Stamp::of(Path::new(&path))).collect();
    digest(serde_json::json!([run, toolchain, flavour, cell, stamps]).to_string())
}
