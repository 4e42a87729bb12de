//! Remembers all that a wheel was made from, so that `--resume` can tell whether it is still right, or why not.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::lane::Lane;
use super::options::RunOptions;
use super::report::Wheel;
use crate::backend::{Summary, Tag};
use crate::error::Result;
use crate::fingerprint::{Baseline, Change, Inputs, Reason, Revision, Seen, Snapshot, VariableDigests, key};
use crate::plan::{Cell, Plan};
use crate::system::files;
use crate::system::stamp::Stamp;
use crate::system::walk::Walk;
use crate::wheel::SdkFormat;

/// All that decides a cell's wheel and is no file of the project's.
#[derive(Clone, Serialize, Deserialize)]
pub struct SettingDigests {
    variables: VariableDigests,
    /// Digests, each under the name by which a user knows that part.
    parts: Vec<(String, String)>,
}

/// One delivered wheel, and what it was made from.
#[derive(Serialize, Deserialize)]
pub struct Delivered {
    pub settings: SettingDigests,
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

/// A later cell of the same flavour, which a wheel from the project's own backend may turn out to serve too.
#[derive(Clone)]
pub struct CoverableCell<'a> {
    pub cell: &'a Cell,
    /// The key of the cell's settings.
    pub settings: String,
}

impl CoverableCell<'_> {
    /// The cells that need no wheel of their own, once `cell` has one with this tag.
    pub fn covered_by<'a>(all: &'a [Self], cell: &Cell, tag: &Tag) -> Vec<&'a Self> {
        all.iter().filter(|later| tag.covers(&cell.interpreter, &later.cell.interpreter)).collect()
    }

    /// The cells as `Delivered::covered` holds them.
    pub fn keys(cells: &[&Self]) -> BTreeMap<String, String> {
        cells.iter().map(|later| (later.cell.id.clone(), later.settings.clone())).collect()
    }
}

impl SettingDigests {
    pub fn of(plan: &Plan, options: &RunOptions, cell: &Cell) -> Self {
        let flags = (
            options.out_dir.to_string_lossy(),
            options.test,
            options.prepare,
            options.compression as u8,
            options.epoch,
        );
        let mut library_sharers = Vec::new();
        if cell.flavour.library_wheel.is_some() {
            library_sharers.extend(plan.cells_of(&cell.flavour).map(|other| &other.id));
        }
        let parts = [
            ("the list of interpreters", key(&library_sharers)),
            ("whlfactory", key(&std::env::current_exe().ok().and_then(|path| Stamp::of(&path)))),
            ("the interpreter", key(&(&cell.interpreter, interpreter_stamps(cell)))),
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

/// The stamps of the headers that a cell compiles against, and of the interpreters that test it.
fn interpreter_stamps(cell: &Cell) -> Vec<Option<Stamp>> {
    let mut files = Vec::from_iter(Walk::new(&cell.interpreter.include).sorted().paths());
    files.push(cell.interpreter.config_header.clone());
    files.extend(cell.tests.iter().map(|test| test.interpreter.executable.clone()));
    files.iter().map(|path| Stamp::of(path)).collect()
}

impl Delivered {
    fn path(cell: &Cell) -> PathBuf {
        cell.flavour.tree.state(&format!("wheel-{}", cell.python()))
    }

    /// The cell's record, if nothing in it but perhaps the metadata is out of date.
    pub fn current(
        lane: &Lane,
        cell: &Cell,
        settings: &SettingDigests,
        later: &[CoverableCell],
        project: &Snapshot,
        sdk: Option<&(PathBuf, SdkFormat)>,
    ) -> Result<Self, Reason> {
        let flavour = &cell.flavour;
        let absence = if lane.has_new_toolchain { Reason::NewCompiler } else { Reason::NeverBuilt };
        let mut record: Self = files::load(&Self::path(cell)).ok_or(absence)?;
        if record.sources != project.digest {
            // Only the tree's latest snapshot is kept, and another cell may have left it.
            let latest = Baseline::load(&flavour.tree.states())
                .and_then(|baseline| baseline.project.first_change(project));
            let known = latest.or_else(|| record.inputs.first_change());
            return Err(known.unwrap_or(Reason::Setting("the project".to_owned())));
        }
        if let Some(reason) = record.settings.first_change(settings).or_else(|| record.inputs.first_change())
        {
            return Err(reason);
        }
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
        if !record.revision.as_ref().is_none_or(Revision::is_current) {
            return Err(Reason::Setting("git's commit".to_owned()));
        }
        Ok(record)
    }

    fn has_sdk(&self, folder: &Path, format: SdkFormat) -> bool {
        let Some(path) = &self.wheel.sdk else { return false };
        let Some(seen) = &self.sdk else { return false };
        path.parent() == Some(folder)
            && path.to_string_lossy().ends_with(format.suffix())
            && seen.change(path) != Change::Content
    }

    pub fn save(&self, cell: &Cell) -> Result<()> {
        files::save(&Self::path(cell), self)
    }
}
