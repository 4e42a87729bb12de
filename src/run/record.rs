//! Remembers all that a wheel was made from, so that `--resume` can tell whether it is still right, or why not.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::coverable::CoverableCell;
use super::lane::Lane;
use super::options::RunOptions;
use super::report::Wheel;
use crate::backend::{Summary, Tag};
use crate::error::Result;
use crate::fingerprint::{Baseline, Change, Inputs, Reason, Revision, Seen, Snapshot, VariableDigests, key};
use crate::plan::{Cell, Plan};
use crate::system::files;
use crate::system::stamp::Stamp;
use crate::wheel::SdkFormat;

/// All that decides a cell's wheel and is no file of the project's.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    variables: VariableDigests,
    /// Digests, each under the name by which a user knows that part.
    parts: Vec<(String, String)>,
}

/// One delivered wheel, and what it was made from.
#[derive(Serialize, Deserialize)]
pub struct Delivered {
    pub settings: Settings,
    /// The digest of the project's folder, before the cell was configured.
    pub sources: String,
    pub metadata: String,
    /// What the build read and the wheel took, and the wheel itself.
    pub inputs: Inputs,
    pub revision: Option<Revision>,
    /// The SDK archive as it was delivered.
    pub sdk: Option<Seen>,
    pub tag: Tag,
    /// The later cells that the wheel was tested for too: the key of the settings of each, by its id.
    pub covered: BTreeMap<String, String>,
    pub wheel: Wheel,
    pub summary: Summary,
}

impl Settings {
    pub fn of(plan: &Plan, options: &RunOptions, cell: &Cell) -> Self {
        let headers =
            walkdir::WalkDir::new(&cell.interpreter.include).sort_by_file_name().into_iter().flatten();
        let headers =
            headers.map(walkdir::DirEntry::into_path).chain([cell.interpreter.config_header.clone()]);
        let files = headers.chain(cell.tests.iter().map(|test| test.interpreter.executable.clone()));
        let flags = (
            options.out_dir.to_string_lossy(),
            options.test,
            options.prepare,
            options.compression as u8,
            options.epoch,
        );
        let siblings = plan.cells_of(&cell.flavour).filter(|_| cell.flavour.library_wheel.is_some());
        let parts = [
            ("the list of interpreters", key(&Vec::from_iter(siblings.map(|other| &other.id)))),
            ("whlfactory", key(&std::env::current_exe().ok().and_then(|path| Stamp::of(&path)))),
            (
                "the interpreter",
                key(&(&cell.interpreter, Vec::from_iter(files.map(|path| Stamp::of(&path))))),
            ),
            ("the metadata", key(&plan.metadata)),
            ("an option", key(&flags)),
            ("a setting", key(cell)),
        ];
        let parts = parts.map(|(name, value)| (name.to_owned(), value));
        Self { variables: cell.intent.variables.clone(), parts: parts.into() }
    }

    fn first_change(&self, now: &Self) -> Option<Reason> {
        let before = BTreeMap::from_iter(self.parts.iter().map(|(name, value)| (name, value)));
        let part = now.parts.iter().find(|(name, value)| before.get(name) != Some(&value));
        let variable = self.variables.first_difference(&now.variables).map(Reason::Variable);
        variable.or(part.map(|(name, _)| Reason::Setting(name.clone())))
    }
}

impl Delivered {
    fn path(cell: &Cell) -> PathBuf {
        cell.flavour.tree.state(&format!("wheel-{}", cell.python()))
    }

    /// The cell's record, if nothing in it but perhaps the metadata is out of date.
    pub fn current(
        lane: &Lane,
        cell: &Cell,
        settings: &Settings,
        later: &[CoverableCell],
        project: &Snapshot,
        sdk: Option<&(PathBuf, SdkFormat)>,
    ) -> Result<Self, Reason> {
        let flavour = &cell.flavour;
        let absence = if lane.has_new_toolchain { Reason::NewCompiler } else { Reason::NeverBuilt };
        let mut record: Self = files::load(&Self::path(cell)).ok_or(absence)?;
        if record.sources != project.digest {
            // Only the tree's latest snapshot is kept, and another cell may have left it.
            let latest =
                Baseline::load(&flavour.tree.states()).and_then(|it| it.project.first_change(project));
            let known = latest.or_else(|| record.inputs.first_change());
            return Err(known.unwrap_or(Reason::Setting("the project".to_owned())));
        }
        record
            .settings
            .first_change(settings)
            .or_else(|| record.inputs.first_change())
            .map_or(Ok(()), Err)?;
        if record.covered != CoverableCell::keys(&CoverableCell::covered_by(later, cell, &record.tag)) {
            return Err(Reason::Setting("the list of interpreters".to_owned()));
        }
        match sdk {
            Some((folder, format)) if !record.has_sdk(folder, *format) => {
                return Err(Reason::Setting("the SDK archive".to_owned()));
            }
            Some(_) => {}
            None => record.wheel.sdk = None,
        }
        match record.revision.as_ref().is_none_or(Revision::is_current) {
            true => Ok(record),
            false => Err(Reason::Setting("git's commit".to_owned())),
        }
    }

    fn has_sdk(&self, folder: &Path, format: SdkFormat) -> bool {
        self.wheel.sdk.as_ref().zip(self.sdk.as_ref()).is_some_and(|(path, seen)| {
            path.parent() == Some(folder)
                && path.to_string_lossy().ends_with(format.suffix())
                && seen.change(path) != Change::Content
        })
    }

    pub fn save(&self, cell: &Cell) -> Result<()> {
        files::save(&Self::path(cell), self)
    }
}
