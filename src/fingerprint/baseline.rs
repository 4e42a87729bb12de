//! The project as a tree last saw it, and what happened to it while the tree was being built.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Changes, Difference, Snapshot, VariableDigests};
use crate::error::Result;
use crate::system::files;

const BASELINE: &str = "baseline.json";
const CHANGES: &str = "changes.json";
const PREPARED: &str = "prepared.json";

/// The project and the environment at the start or the end of a tree's last build.
#[derive(Serialize, Deserialize)]
pub struct Baseline {
    pub project: Snapshot,
    variables: VariableDigests,
    /// The build has not been seen to end, so it may have read any later version of a file.
    is_building: bool,
}

/// The project's files that a step has written to every time it ran. These are its outputs, and no user's edits.
#[derive(Default, Serialize, Deserialize)]
struct UsualWrites(Option<BTreeSet<PathBuf>>);

impl Baseline {
    /// `state` is the tree's folder for such records.
    pub fn load(state: &Path) -> Option<Self> {
        files::load(&state.join(BASELINE))
    }

    /// Call before a build of the project.
    pub fn begin(state: &Path, project: Snapshot, variables: &VariableDigests) -> Result<(Self, Changes)> {
        let mut changes = Changes::load(state.join(CHANGES));
        match Self::load(state) {
            None => changes.are_unknown = true,
            Some(last) => {
                changes.add(last.project.differences(&project));
                if last.is_building {
                    let unsure = last.project.written_to(&project).filter(|path| path.is_file());
                    changes.add(unsure.map(|path| (path, Difference::Edited)));
                }
                changes.has_new_commit |= last.project.commits != project.commits;
                changes.has_new_variables |= last.variables != *variables;
            }
        }
        changes.save()?;
        let baseline = Self { project, variables: variables.clone(), is_building: true };
        files::save(&state.join(BASELINE), &baseline)?;
        Ok((baseline, changes))
    }

    /// Call after the build of `cell`, whether it failed or not. Returns a file of which it may have read another
    /// version.
    pub fn end(self, state: &Path, cell: &str, after: Snapshot) -> Result<Option<PathBuf>> {
        let place = state.join(format!("habits-{cell}.json"));
        let mut usual_writes: UsualWrites = files::load(&place).unwrap_or_default();
        let mut changes = Changes::load(state.join(CHANGES));
        changes.add(self.project.differences(&after));
        changes.has_new_commit |= self.project.commits != after.commits;
        let (files, folders): (Vec<_>, Vec<_>) =
            usual_writes.learn(&self.project, &after).into_iter().partition(|path| path.is_file());
        changes.add(files.iter().map(|path| (path, Difference::Edited)));
        changes.save()?;
        files::save(&place, &usual_writes)?;
        files::save(&state.join(BASELINE), &Self { project: after, is_building: false, ..self })?;
        Ok(changes.files.into_keys().chain(folders).next())
    }
}

impl UsualWrites {
    /// Takes in one more run of the step. Returns what was there before it and was written to, but is not among its usual writes.
    fn learn(&mut self, before: &Snapshot, after: &Snapshot) -> Vec<PathBuf> {
        let written = BTreeSet::from_iter(before.written_to(after).cloned());
        let unusual =
            written.iter().filter(|path| self.0.as_ref().is_none_or(|usual| !usual.contains(*path)));
        let unusual = unusual.cloned().collect();
        let added = before.differences(after).map(|(path, _)| path.clone());
        let all = BTreeSet::from_iter(written.into_iter().chain(added));
        self.0 = Some(match &self.0 {
            Some(usual) => usual.intersection(&all).cloned().collect(),
            None => all,
        });
        unusual
    }
}

/// The project as the `prepare` commands and its own backend's metadata hook last left it.
#[derive(Default, Serialize, Deserialize)]
pub struct Prepared {
    /// The digest of that snapshot, unless something was edited while they ran.
    digest: Option<String>,
    #[serde(rename = "habits")]
    usual_writes: UsualWrites,
}

impl Prepared {
    pub fn load(state: &Path) -> Self {
        files::load(&state.join(PREPARED)).unwrap_or_default()
    }

    pub fn save(&self, state: &Path) -> Result<()> {
        files::save(&state.join(PREPARED), self)
    }

    /// Whether running them again would be to run them on what they have seen.
    pub fn is_current(&self, project: &Snapshot) -> bool {
        self.digest.as_ref() == Some(&project.digest)
    }

    pub fn learn(&mut self, before: &Snapshot, after: &Snapshot) {
        let is_steady = !self.usual_writes.learn(before, after).iter().any(|path| path.is_file());
        self.digest = is_steady.then(|| after.digest.clone());
    }
}
