//! A cell that this run is to build.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::lane::Lane;
use super::record::{CoverableCell, SettingDigests};
use crate::backend::Position;
use crate::error::{Error, Result};
use crate::event::{self, Observer, Step};
use crate::plan::Cell;
use crate::stage::Values;
use crate::system::process::Log;
use crate::wheel::{Metadata, SdkFormat};

/// The cell, with what is known only once the run has started. Every step takes it.
pub struct Task<'a> {
    /// The cell with the paths of the `lane` that it builds in.
    pub cell: &'a Cell,
    pub lane: &'a Lane<'a>,
    /// The cell with the paths of its flavour's own tree, which keeps its log, its wheel and its record.
    pub own: &'a Cell,
    pub position: Position,
    pub settings: SettingDigests,
    /// The project's metadata. `None` if the cell's builder makes the wheel.
    pub metadata: Option<&'a Metadata>,
    /// The values for templates. They are empty if there is no `metadata`.
    pub values: Values,
    /// The later cells that this cell's wheel may turn out to cover.
    pub later: Vec<CoverableCell<'a>>,
    /// Where its SDK archive goes, if it is to make one.
    pub sdk: Option<&'a (PathBuf, SdkFormat)>,
    pub log: Log<'a>,
    /// A file outside the tree that its build is known to write.
    pub writes_outside: OnceLock<PathBuf>,
}

impl<'a> Task<'a> {
    /// The same task in a lane.
    pub fn placed(
        &self,
        cell: &'a Cell,
        lane: &'a Lane<'a>,
        position: Position,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        Ok(Self {
            cell,
            lane,
            position,
            settings: self.settings.clone(),
            values: self.values.clone(),
            later: self.later.clone(),
            log: self.log.for_observer(observer)?,
            writes_outside: OnceLock::new(),
            ..*self
        })
    }

    pub fn step<T>(&self, step: Step, work: impl FnOnce() -> Result<T>) -> Result<T> {
        event::step(self.log.observer, &self.cell.id, step, work)
    }

    pub fn warn(&self, warning: &Error) {
        self.log.observer.warn(warning);
    }

    /// The cell's own folder, which no other cell's build touches.
    pub fn scratch(&self) -> PathBuf {
        self.own.flavour.tree.scratch(&self.cell.python())
    }

    /// Whether its test runs something from the tree, which the next build would overwrite.
    pub fn tests_in_tree(&self) -> bool {
        self.cell.tests.iter().any(|test| test.uses_build_folder(&self.own.flavour))
    }
}
