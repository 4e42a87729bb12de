//! The cells that an earlier cell's wheel may make needless.

use std::collections::BTreeMap;

use crate::backend::Tag;
use crate::plan::Cell;

/// A later cell of the same flavour, for which a wheel from the project's own backend may turn out to do too.
#[derive(Clone)]
pub struct CoverableCell<'a> {
    pub cell: &'a Cell,
    /// The key of its settings.
    pub settings: String,
}

impl CoverableCell<'_> {
    /// Those that need no wheel of their own, once `cell` has one with this tag.
    pub fn covered_by<'a>(all: &'a [Self], cell: &Cell, tag: &Tag) -> Vec<&'a Self> {
        all.iter().filter(|later| tag.covers(&cell.interpreter, &later.cell.interpreter)).collect()
    }

    pub fn keys(cells: &[&Self]) -> BTreeMap<String, String> {
        cells.iter().map(|later| (later.cell.id.clone(), later.settings.clone())).collect()
    }
}
