//! What a tree remembers between builds, so that changes are known by content and blamed on the right party.
//!
//! The rule that keeps it sound: every command in Ninja's log ran on the files as the ledger has them. So the
//! readers of a changed file leave the log before the ledger takes the change.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Job;
use super::leftovers::Leftovers;
use crate::error::Result;
use crate::files;
use crate::guard::History;
use crate::ledger::{Change, Inputs, Ledger, Reading, Seen};
use crate::ninja::{BuildLog, EdgeId, FileId, Graph, Kind};
use crate::python::Slot;
use crate::stamp::Stamp;

/// How much later than its log says a compile may really have started, in nanoseconds.
const START_SLACK: i64 = 250_000_000;

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// Whom and what the objects were last built for.
    pub built_for: Option<Purpose>,
    /// The CMake files and the variables that were read for that.
    pub lists: Inputs,
    /// The digest of the project's folder at that time.
    pub sources: String,
    /// The defines of the last configure, if it succeeded with compilers from outside the tree.
    pub configured_with: Option<String>,
    pub history: History,
    /// The user's edits that no build has caught up with.
    pub edited: BTreeSet<PathBuf>,
    /// The files that the commands read.
    pub ledger: Ledger,
    /// Whether commands may have run since the last review.
    pub is_building: bool,
    pub leftovers: Leftovers,
}

#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub struct Purpose {
    pub interpreter: PathBuf,
    pub intent: String,
}

/// What a review found out about a file.
#[derive(Clone, Copy)]
enum Finding {
    Unchanged,
    Changed,
    /// Not in the ledger. Unless the build writes it, it may have been edited while a compile was reading it.
    New {
        changed: i64,
        by_hand: bool,
    },
}

impl Purpose {
    pub fn of(job: &Job) -> Self {
        Self {
            interpreter: job.interpreter.executable.clone(),
            intent: format!("{} {}", job.intent, job.version),
        }
    }
}

impl State {
    pub fn load(job: &Job) -> Self {
        files::load(&job.tree.state("cmake")).unwrap_or_default()
    }

    pub fn save(&self, job: &Job) -> Result<()> {
        files::save(&job.tree.state("cmake"), self)
    }

    /// Call before configuring: what has changed outside the tree by then is the user's doing.
    /// Returns whether the settings and the CMake files are those of the last build.
    pub fn note_edits(&mut self, job: &Job) -> bool {
        let outside = self.ledger.iter().filter(|(path, _)| !path.starts_with(&job.tree.root));
        self.edited.extend(
            outside.filter(|(path, seen)| Stamp::of(path) != Some(seen.stamp)).map(|(path, _)| path.clone()),
        );
        self.built_for.as_ref().is_some_and(|last| last.intent == Purpose::of(job).intent)
            && self.lists.are_current()
    }

    /// Makes Ninja repeat each command that read a file whose bytes have changed, and returns those commands.
    /// A file that the build wrote again with the same bytes gets its old time back.
    pub fn review(
        &mut self,
        job: &Job,
        graph: &Graph,
        needed: &[EdgeId],
        log: &mut BuildLog,
    ) -> Result<Vec<EdgeId>> {
        let mut findings: Vec<Option<Finding>> = vec![None; graph.file_count()];
        let mut ledger = Ledger::new();
        let mut outdated = Vec::new();
        let python_headers = Slot::new(&job.tree.slot()).include;
        for id in needed {
            let edge = &graph.edges[*id];
            let run = log.run(&edge.name);
            let made = LazyCell::new(|| Stamp::of(graph.output(*id)));
            let mut cause = None;
            for file in edge.reads() {
                let finding =
                    *findings[file].get_or_insert_with(|| self.examine(job, graph, file, &mut ledger));
                let is_cause = match (finding, run) {
                    (Finding::Changed, Some(_)) => true,
                    (Finding::New { changed, by_hand }, Some(run)) => {
                        let lead =
                            if by_hand { (run.took.as_nanos() as i64 - START_SLACK).max(0) } else { 0 };
                        made.is_some_and(|made| changed > made.modified - lead)
                    }
                    _ => false,
                };
                cause = cause.or(is_cause.then_some(file));
            }
            if let Some(file) = cause {
                outdated.push(*id);
                if let Some(past) = self.history.get_mut(graph.output(*id)) {
                    past.changed.get_or_insert_with(|| graph.path(file).to_owned());
                    // FindCUDA learns of a file's headers only at the next configure.
                    past.uses_python |=
                        edge.reads().any(|file| graph.path(file).starts_with(&python_headers));
                }
            }
        }
        log.forget(outdated.iter().map(|edge| graph.edges[*edge].name.as_str()))?;
        self.ledger = ledger;
        self.is_building = false;
        self.save(job)?;
        Ok(outdated)
    }

    /// Compares a file with the old ledger, and enters it in the new one.
    fn examine(&self, job: &Job, graph: &Graph, file: FileId, ledger: &mut Ledger) -> Finding {
        if matches!(graph.made_by(file), Kind::Compile | Kind::Link | Kind::Scan) {
            return Finding::Unchanged;
        }
        let path = graph.path(file);
        let known = self.ledger.get(path);
        let unchanged = known.and_then(|seen| match seen.change(path) {
            Change::None => Some(seen.clone()),
            Change::Touched if !self.edited.contains(path) => restore_time(path, seen),
            // A chmod. After a kill, the file could have been something else while it was compiled.
            Change::Touched if !self.is_building => {
                Seen::of(path, Reading::Small).filter(|now| now.stamp.modified == seen.stamp.modified)
            }
            Change::Touched | Change::Content => None,
        });
        let finding = if unchanged.is_some() { Finding::Unchanged } else { Finding::Changed };
        let by_hand = !path.starts_with(&job.tree.root) && graph.producer(file).is_none();
        let reading = match by_hand {
            // The slot's files keep their time unless their bytes change.
            _ if !job.owns(path) || path.starts_with(job.tree.slot()) => Reading::Never,
            true => Reading::Small,
            false => Reading::Always,
        };
        let now = unchanged.or_else(|| Seen::of(path, reading));
        let new = now
            .as_ref()
            .map_or(Finding::Unchanged, |now| Finding::New { changed: now.stamp.changed, by_hand });
        ledger.extend(now.map(|now| (path.to_owned(), now)));
        if known.is_some() { finding } else { new }
    }
}

fn restore_time(path: &Path, seen: &Seen) -> Option<Seen> {
    files::set_modified(path, seen.stamp.modified_time()).ok()?;
    Some(Seen { stamp: Stamp::of(path)?, digest: seen.digest.clone() })
}
