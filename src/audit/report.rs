//! Gathers faults, so that each kind is told once with all the files that have it.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Error;

/// How many items a finding lists.
pub const SHOWN: usize = 10;

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Fault {
    pub message: &'static str,
    pub cure: &'static str,
}

/// What the checks have found in one wheel.
#[derive(Debug, Default)]
pub struct Report {
    errors: Evidence,
    warnings: Evidence,
}

type Evidence = BTreeMap<Fault, BTreeSet<String>>;

impl Report {
    pub(super) fn fail(&mut self, fault: Fault, evidence: String) {
        self.errors.entry(fault).or_default().insert(evidence);
    }

    pub(super) fn warn(&mut self, fault: Fault, evidence: String) {
        self.warnings.entry(fault).or_default().insert(evidence);
    }

    /// Turns the warnings of this kind into errors.
    pub(super) fn make_error(&mut self, fault: Fault) {
        for evidence in self.warnings.remove(&fault).unwrap_or_default() {
            self.fail(fault, evidence);
        }
    }

    /// What makes the wheel wrong for certain.
    pub fn errors(&self) -> impl Iterator<Item = Error> {
        self.errors.iter().filter_map(describe)
    }

    pub fn warnings(&self) -> impl Iterator<Item = Error> {
        self.warnings.iter().filter_map(describe)
    }
}

fn describe((fault, evidence): (&Fault, &BTreeSet<String>)) -> Option<Error> {
    finding(fault.message, evidence.iter().cloned(), fault.cure)
}

/// One finding for all the items that have the same fault, if any has.
pub fn finding(fault: &str, items: impl IntoIterator<Item = String>, cure: &str) -> Option<Error> {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(SHOWN).collect();
    if shown.is_empty() {
        return None;
    }
    let more = items.count();
    if more > 0 {
        shown.push(format!("and {more} more"));
    }
    Some(Error::step(fault).details(shown).hint(cure))
}
