//! Gathers faults, so that each kind is told once with all the files that have it.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Error;

/// How many files a message lists.
const SHOWN: usize = 10;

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

    /// What makes the wheel wrong for certain.
    pub fn errors(&self) -> impl Iterator<Item = Error> {
        self.errors.iter().map(describe)
    }

    pub fn warnings(&self) -> impl Iterator<Item = Error> {
        self.warnings.iter().map(describe)
    }
}

fn describe((fault, evidence): (&Fault, &BTreeSet<String>)) -> Error {
    let more = (evidence.len() > SHOWN).then(|| format!("and {} more", evidence.len() - SHOWN));
    Error::step(fault.message).details(evidence.iter().take(SHOWN).cloned().chain(more)).hint(fault.cure)
}
