//! What a tree remembers between builds, so that changes are known by content and blamed on the right party.
//!
//! The rule that keeps it sound: every command in Ninja's log ran on the files as the ledger has them. So the
//! readers of a changed file leave the log before the ledger takes the change.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::CmakeBuild;
use super::leftovers::Leftovers;
use super::nested::Nested;
use super::recompiles::PastCompiles;
use crate::error::Result;
use crate::fingerprint::{Change, Headers, Inputs, Ledger, Reading, Seen, now};
use crate::ninja::{BuildLog, EdgeId, FileId, Graph, Kind};
use crate::python::Slot;
use crate::system::files;
use crate::system::process::check_interrupt;
use crate::system::stamp::Stamp;
use crate::tree::Tree;

/// How much later than its log says a compile may really have started, in nanoseconds.
const START_SLACK: i64 = 250_000_000;

/// The CMake backend's record of one tree.
#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// Whom and what the objects were last built for.
    pub built_for: Option<Purpose>,
    /// The CMake files that were read for that.
    pub lists: Inputs,
    /// The digest of the project's folder at that time.
    pub sources: String,
    /// The defines of the last configure, if it succeeded with compilers from outside the tree.
    pub configured_with: Option<String>,
    pub history: PastCompiles,
    /// The user's edits that no build has caught up with.
    pub edited: BTreeSet<PathBuf>,
    /// The files that the commands read.
    pub ledger: Ledger,
    /// Files that were written while compiles were reading them. The next run takes them as changed.
    pub doubted: BTreeSet<PathBuf>,
    /// The headers that the compiles could have found beyond the project's folder.
    pub headers: Headers,
    /// The files that a launcher is given and writes to.
    pub launcher_logs: BTreeSet<PathBuf>,
    /// When Ninja started, if commands may have run since the last review.
    pub building_since: Option<i64>,
    /// When Ninja last ended, unless it was stopped.
    pub built_at: Option<i64>,
    /// Whether this run has dropped all that earlier runs left and that is not proved unchanged.
    pub is_caught_up: bool,
    /// Where the compiles' results are.
    pub objects: BTreeSet<PathBuf>,
    /// The key under which the launcher's store has each.
    pub stored: BTreeMap<PathBuf, String>,
    pub nested: Nested,
    pub leftovers: Leftovers,
}

/// Whom and what a build was for.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub struct Purpose {
    pub interpreter: PathBuf,
    pub intent: String,
    pub version: String,
}

/// What a review makes of a file that is missing from the tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    /// A generator may yet write it again with the same bytes.
    Awaited,
    Changed,
}

/// What a review found out about a file.
#[derive(Clone, Copy)]
enum Finding {
    Unchanged,
    Changed,
    /// Outside the tree, with the same bytes as before. In between it may have held others.
    Rewritten,
    /// Not in the ledger. Unless the build writes it, it may have been edited while a compile was reading it.
    New {
        changed: i64,
        by_hand: bool,
    },
}

impl Purpose {
    pub fn of(cell: &CmakeBuild) -> Self {
        Self {
            interpreter: cell.interpreter.executable.clone(),
            intent: cell.history.intent.to_owned(),
            version: cell.values.version.clone(),
        }
    }
}

impl State {
    pub fn load(tree: &Tree) -> Self {
        files::load(&tree.state("cmake")).unwrap_or_default()
    }

    pub fn save(&self, tree: &Tree) -> Result<()> {
        files::save(&tree.state("cmake"), self)
    }

    /// Call when a resumed run is about to clear the tree.
    pub fn begin_run(&mut self) {
        for path in std::mem::take(&mut self.doubted) {
            self.ledger.get_mut(&path).into_iter().for_each(Seen::distrust);
        }
        (self.is_caught_up, self.configured_with) = (false, None);
        self.leftovers.reset();
    }

    /// Call before configuring: what has changed outside the tree by then is the user's doing.
    /// Returns whether the settings and the CMake files are those of the last build.
    pub fn note_edits(&mut self, cell: &CmakeBuild) -> bool {
        let outside = self.ledger.iter().filter(|(path, _)| !path.starts_with(&cell.tree.root));
        self.edited.extend(
            outside.filter(|(path, seen)| Stamp::of(path) != Some(seen.stamp)).map(|(path, _)| path.clone()),
        );
        self.built_for.as_ref().is_some_and(|last| last.intent == cell.history.intent)
            && self.lists.are_current()
    }

    /// Makes Ninja repeat each command that read a file whose bytes have changed, and returns those commands.
    /// A file that the build wrote again with the same bytes gets its old time back.
    pub fn review(
        &mut self,
        cell: &CmakeBuild,
        graph: &Graph,
        needed: &[EdgeId],
        missing: Missing,
        log: &mut BuildLog,
    ) -> Result<Vec<EdgeId>> {
        let mut draft: Vec<Option<Finding>> = vec![None; graph.file_count()];
        let mut ledger = Ledger::new();
        let mut outdated = Vec::new();
        let python_headers = Slot::new(&cell.tree.slot()).include;
        for id in needed {
            let edge = &graph.edges[*id];
            let run = log.run(&edge.name);
            let made = LazyCell::new(|| Stamp::of(graph.output(*id)));
            let mut cause = None;
            for file in edge.reads() {
                let finding =
                    *draft[file].get_or_insert_with(|| self.examine(cell, graph, file, missing, &mut ledger));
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
                if let (Finding::Rewritten | Finding::New { by_hand: true, .. }, Some(start)) =
                    (finding, self.building_since)
                    && edge.kind == Kind::Compile
                    && !is_cause
                    && made.is_some_and(|made| made.changed > start)
                    && ledger.get(graph.path(file)).is_some_and(|seen| seen.stamp.changed > start)
                {
                    self.doubted.insert(graph.path(file).to_owned());
                }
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
        if self.building_since.take().is_some() && check_interrupt().is_ok() {
            self.built_at = Some(now());
        }
        self.save(cell.tree)?;
        Ok(outdated)
    }

    /// Compares a file with the old ledger, and enters it in the new one.
    fn examine(
        &mut self,
        cell: &CmakeBuild,
        graph: &Graph,
        file: FileId,
        missing: Missing,
        ledger: &mut Ledger,
    ) -> Finding {
        if matches!(graph.made_by(file), Kind::Compile | Kind::Link | Kind::Scan) {
            return Finding::Unchanged;
        }
        let path = graph.path(file);
        let (known, is_in_tree) = (self.ledger.get(path), path.starts_with(&cell.tree.root));
        let by_hand = !is_in_tree && graph.producer(file).is_none();
        let change = known.map(|seen| seen.change(path));
        let is_missing = is_in_tree && change == Some(Change::Content) && !path.exists();
        let unchanged = known.zip(change).and_then(|(seen, change)| match change {
            Change::None => Some(seen.clone()),
            Change::Touched if !self.edited.contains(path) => restore_time(path, seen),
            // A chmod. After a kill, the file could have been something else while it was compiled.
            Change::Touched if self.building_since.is_none() => {
                Seen::of(path, Reading::Small).filter(|now| now.stamp.modified == seen.stamp.modified)
            }
            Change::Content if is_missing && missing == Missing::Awaited => Some(seen.clone()),
            Change::Touched | Change::Content => None,
        });
        if is_missing && unchanged.is_none() && !cell.history.is_later {
            // We have cleared it away, so the interpreter is not to blame.
            self.edited.insert(path.to_owned());
        }
        let finding = match unchanged {
            Some(_) if by_hand && change == Some(Change::Touched) => Finding::Rewritten,
            Some(_) => Finding::Unchanged,
            None => Finding::Changed,
        };
        let reading = match by_hand {
            // The slot's files keep their time unless their bytes change.
            _ if !cell.owns(path) || path.starts_with(cell.tree.slot()) => Reading::Never,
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
