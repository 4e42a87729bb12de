//! The cells that a run may have to build, and which of their wheels are still right.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use pep440_rs::VersionSpecifiers;

use super::describe::Description;
use super::identity;
use super::lane::Lane;
use super::options::RunOptions;
use super::record::{CoverableCell, Delivered, SettingDigests};
use super::task::Task;
use crate::backend::Position;
use crate::error::Result;
use crate::event::Observer;
use crate::fingerprint::{Reason, Snapshot, key};
use crate::plan::{Cell, Plan, outside_requires_python};
use crate::stage::Values;
use crate::system::process::Log;
use crate::system::stamp::file_digest;
use crate::wheel::SdkFormat;

/// A cell that may have to be built.
pub struct Candidate<'a> {
    pub cell: &'a Cell,
    pub lane: &'a Lane<'a>,
    settings: SettingDigests,
    sdk: Option<&'a (PathBuf, SdkFormat)>,
    later: Vec<CoverableCell<'a>>,
}

/// What the records of earlier runs say of a cell.
pub enum Freshness {
    /// The cell's wheel is still right, unless the project's metadata has changed.
    Current(Box<Delivered>),
    /// An earlier cell's wheel is still right, and serves this cell too.
    Covered,
    Outdated(Reason),
}

impl Freshness {
    pub fn is_outdated(&self) -> bool {
        matches!(self, Self::Outdated(_))
    }
}

impl<'a> Candidate<'a> {
    /// One for each cell of the plan. `lanes` are by their flavour's id.
    pub fn all(plan: &'a Plan, lanes: &'a BTreeMap<&String, Lane<'a>>, options: &'a RunOptions) -> Vec<Self> {
        let mut candidates = Vec::new();
        for cell in &plan.cells {
            let lane = &lanes[&cell.flavour.id];
            let sdk = if lane.first.id == cell.id { options.sdk.as_ref() } else { None };
            let settings = SettingDigests::of(plan, options, cell);
            candidates.push(Self { cell, lane, settings, sdk, later: Vec::new() });
        }
        link_later_cells(&mut candidates);
        candidates
    }

    pub fn task(&self, description: Option<&'a Description>, observer: &'a dyn Observer) -> Result<Task<'a>> {
        let cell = self.cell;
        let mut metadata = None;
        let mut values = Values::default();
        if let Some(description) = description
            && cell.build.needs_metadata()
        {
            let described = description.metadata_for(cell);
            values = identity::values(&cell.flavour, described)?;
            metadata = Some(described);
        }
        let log = Log::create(&cell.flavour.tree.log(&cell.python()), observer)?;
        Ok(Task {
            cell,
            lane: self.lane,
            own: cell,
            position: Position { order: 0, lanes: 1, is_lane_on_trial: false },
            settings: self.settings.clone(),
            metadata,
            values,
            later: self.later.clone(),
            sdk: self.sdk,
            log,
            writes_outside: Default::default(),
        })
    }
}

/// Judges each candidate's record against the `project` as it is now. With `checksums`, a record that is still right
/// and lacks its wheel's SHA-256 gets it.
pub fn freshness(candidates: &[Candidate], project: &Snapshot, checksums: bool) -> Result<Vec<Freshness>> {
    let mut verdicts = Vec::new();
    let mut covered = BTreeSet::new();
    for Candidate { cell, lane, settings, sdk, later } in candidates {
        if covered.contains(&cell.id) {
            verdicts.push(Freshness::Covered);
            continue;
        }
        match Delivered::current(lane, cell, settings, later, project, *sdk) {
            Ok(mut record) => {
                covered.extend(record.covered.keys().cloned());
                if checksums && record.wheel.sha256.is_none() {
                    record.wheel.sha256 = Some(file_digest(&record.wheel.path)?);
                    record.save(cell)?;
                }
                verdicts.push(Freshness::Current(Box::new(record)));
            }
            Err(reason) => verdicts.push(Freshness::Outdated(reason)),
        }
    }
    outdate_together(candidates, &mut verdicts);
    Ok(verdicts)
}

/// The cells that share a library wheel are built together, or not at all.
fn outdate_together(candidates: &[Candidate], verdicts: &mut [Freshness]) {
    let mut outdated_flavours = BTreeSet::new();
    for (Candidate { cell, .. }, verdict) in candidates.iter().zip(verdicts.iter()) {
        if cell.flavour.library_wheel.is_some() && verdict.is_outdated() {
            outdated_flavours.insert(&cell.flavour.id);
        }
    }
    for (Candidate { cell, .. }, verdict) in candidates.iter().zip(verdicts) {
        if outdated_flavours.contains(&cell.flavour.id) && !verdict.is_outdated() {
            *verdict = Freshness::Outdated(Reason::Setting("another cell of its library wheel".to_owned()));
        }
    }
}

/// Tells each candidate which later cells of its flavour its wheel may turn out to cover.
fn link_later_cells(candidates: &mut [Candidate]) {
    let mut coverable = Vec::new();
    for Candidate { cell, settings, .. } in candidates.iter() {
        if cell.build.chooses_tag() {
            coverable.push(CoverableCell { cell, settings: key(settings) });
        }
    }
    for Candidate { cell, later, .. } in candidates {
        let after = coverable.iter().skip_while(|other| other.cell.id != cell.id).skip(1);
        *later = after.take_while(|other| other.cell.flavour.id == cell.flavour.id).cloned().collect();
    }
}

/// Drops or refuses the cells that `Requires-Python` excludes. The plan cannot do so where only the project's backend
/// knows that field.
pub fn honour_requires_python(
    plan: &Plan,
    allowed: Option<String>,
    candidates: &mut Vec<Candidate>,
) -> Result<()> {
    let Some(Ok(allowed)) = allowed.map(|text| text.parse::<VersionSpecifiers>()) else { return Ok(()) };
    let is_allowed =
        |candidate: &Candidate| allowed.contains(&candidate.cell.interpreter.version.only_release());
    if plan.outline.took_installed() && candidates.iter().any(is_allowed) {
        // The cell that is to make an SDK archive has been chosen already.
        candidates.retain(|candidate| is_allowed(candidate) || candidate.sdk.is_some());
        link_later_cells(candidates);
    }
    match candidates.iter().find(|candidate| !is_allowed(candidate)) {
        Some(refused) => Err(outside_requires_python(&refused.cell.python(), &allowed)),
        None => Ok(()),
    }
}
