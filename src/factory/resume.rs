//! Remembers all that a wheel was made from, so that `--resume` can tell whether it is still right.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::provenance::Revision;
use super::report::Wheel;
use super::{Cell, Flavour, Manner, Plan};
use crate::backend::Summary;
use crate::error::Result;
use crate::files;
use crate::ledger::{Change, Inputs, Seen};
use crate::recipe::SdkFormat;
use crate::stamp::{Stamp, digest};

#[derive(Serialize, Deserialize)]
pub struct Record {
    /// Of the cell's settings, the toolchain and the interpreters.
    pub settings: String,
    /// Of the project's folder, before the cell was configured.
    pub sources: String,
    pub metadata: String,
    /// What the build read and the wheel took, and the wheel itself.
    pub inputs: Inputs,
    pub revision: Option<Revision>,
    /// The SDK archive as it was delivered.
    pub sdk: Option<Seen>,
    pub wheel: Wheel,
    pub summary: Summary,
}

impl Record {
    fn path(flavour: &Flavour, cell: &Cell) -> PathBuf {
        flavour.tree.state(&format!("wheel-{}", cell.interpreter.name()))
    }

    /// The cell's record, if nothing in it but perhaps the metadata is out of date.
    pub fn current(
        flavour: &Flavour,
        cell: &Cell,
        settings: &str,
        sources: &str,
        manner: &Manner,
    ) -> Option<Self> {
        let mut record = files::load(&Self::path(flavour, cell)).filter(|record: &Self| {
            record.settings == settings && record.sources == sources && record.inputs.are_current()
        })?;
        let has_sdk = match manner.sdk_of(flavour, cell) {
            Some((folder, format)) => record.has_sdk(folder, format),
            None => {
                record.wheel.sdk = None;
                true
            }
        };
        (has_sdk && record.revision.as_ref().is_none_or(Revision::is_current)).then_some(record)
    }

    fn has_sdk(&self, folder: &Path, format: SdkFormat) -> bool {
        self.wheel.sdk.as_ref().zip(self.sdk.as_ref()).is_some_and(|(path, seen)| {
            path.parent() == Some(folder)
                && path.to_string_lossy().ends_with(format.suffix())
                && seen.change(path) != Change::Content
        })
    }

    pub fn save(&self, flavour: &Flavour, cell: &Cell) -> Result<()> {
        files::save(&Self::path(flavour, cell), self)
    }
}

/// A digest of what all cells of a run depend on.
pub fn run_settings(plan: &Plan, manner: &Manner) -> String {
    let program = std::env::current_exe().ok().and_then(|path| Stamp::of(&path));
    let manner = (&manner.out_dir, manner.test, manner.prepare, manner.compression, manner.epoch);
    digest(format!("{program:?} {manner:?} {:?}", plan.metadata))
}

pub fn cell_settings(run: &str, toolchain: &str, flavour: &Flavour, cell: &Cell) -> String {
    let headers = walkdir::WalkDir::new(&cell.interpreter.include).sort_by_file_name().into_iter().flatten();
    let headers = headers.map(walkdir::DirEntry::into_path).chain([cell.interpreter.config_header.clone()]);
    let files = headers.chain(cell.trials.iter().map(|trial| trial.interpreter.executable.clone()));
    let stamps: Vec<Option<Stamp>> = files.map(|path| Stamp::of(&path)).collect();
    digest(serde_json::json!([run, toolchain, flavour, cell, stamps]).to_string())
}
