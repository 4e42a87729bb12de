//! The run's account of compiles: who has needed which object, and whose count it goes to.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

use super::stores::Stores;
use crate::backend::built::Built;
use crate::backend::request::Flavour;
use crate::error::{Error, Result};
use crate::fingerprint::now;
use crate::guard::{Compile, History, Policy, Subject};
use crate::system::files;
use crate::tree::Tree;

/// The compiles of a run, and its stored objects.
pub struct Sharing {
    pub(super) stores: Stores,
    /// Each flavour's own tree, by its id.
    trees: BTreeMap<String, Tree>,
    run_id: String,
    keys_made: AtomicU64,
    history: Mutex<History>,
    /// For each object that this run has compiled and no cell has been credited with.
    uncredited: Mutex<HashMap<String, Maker>>,
}

/// Where an object has come from.
struct Maker {
    cell: usize,
    /// Whether the user's cache had it.
    is_cached: bool,
}

impl Sharing {
    /// Whether this system has a launcher.
    pub const EXISTS: bool = cfg!(unix);

    /// The run must hold the flavours' trees.
    pub fn open<'a>(flavours: impl Iterator<Item = &'a Flavour>) -> Self {
        let trees = BTreeMap::from_iter(flavours.map(|flavour| (flavour.id.clone(), flavour.tree.clone())));
        Self {
            stores: Stores::open(&trees),
            trees,
            run_id: format!("{}-{}", std::process::id(), now()),
            keys_made: AtomicU64::default(),
            history: Mutex::default(),
            uncredited: Mutex::default(),
        }
    }

    /// Lets the guard hold later cells against one whose wheel is up to date. `project` is the project's digest.
    pub fn add_skipped(&self, flavour: &Flavour, cell: usize, python: &str, source: &Path, project: &str) {
        self.enter(flavour, cell, python, source, project);
        let compiles: Vec<Compile> = files::load(&self.record_file(flavour, python)).unwrap_or_default();
        let mut history = self.history();
        for compile in &compiles {
            history.add(cell, compile);
        }
        history.mark_built(cell);
    }

    /// Call for each built cell in order. A compile counts for the first cell that needs it, whichever lane ran it. Then
    /// the guard judges the cell, and its warnings come back.
    pub fn credit_and_judge(&self, cell: usize, policy: &Policy, built: &mut Built) -> Result<Vec<Error>> {
        let mut uncredited = self.uncredited.lock().expect("the map is whole");
        for key in &built.stored {
            // One that an earlier cell compiled is left only if that cell failed.
            if let Some(maker) = uncredited.remove(key)
                && maker.cell >= cell
            {
                built.summary.cached += usize::from(maker.is_cached);
                built.summary.compiled += 1;
                built.summary.reused -= 1;
            }
        }
        self.history().verdict(cell, policy)
    }

    /// If the run `is_whole`, drops the objects that no interpreter's last build has used.
    pub fn close(&self, is_whole: bool) -> Result<()> {
        self.stores.close(is_whole)
    }

    /// No other run has the same.
    pub fn run_id(&self) -> &str {
        &self.run_id
    }

    /// A key for an object whose content has none.
    pub(in crate::backend) fn unique_key(&self) -> String {
        format!("{}-{}", self.run_id, self.keys_made.fetch_add(1, Ordering::Relaxed))
    }

    pub(in crate::backend) fn enter(
        &self,
        flavour: &Flavour,
        cell: usize,
        python: &str,
        source: &Path,
        project: &str,
    ) {
        let subject = Subject {
            flavour: flavour.id.clone(),
            python: python.to_owned(),
            source: source.to_owned(),
            project: project.to_owned(),
        };
        self.history().enter(cell, subject);
    }

    /// Call when a cell has all its objects. Its record is kept for a run that skips it.
    pub(in crate::backend) fn leave(&self, flavour: &Flavour, cell: usize, python: &str) -> Result<()> {
        let mut history = self.history();
        history.mark_built(cell);
        let compiles = history.compiles(cell);
        drop(history);
        files::save(&self.record_file(flavour, python), &compiles)
    }

    /// Call when a cell has compiled the object with this key.
    pub(in crate::backend) fn add_compiled(&self, key: &str, cell: usize, is_cached: bool) {
        self.uncredited.lock().expect("the map is whole").insert(key.to_owned(), Maker { cell, is_cached });
    }

    pub(in crate::backend) fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().expect("the history is whole")
    }

    fn record_file(&self, flavour: &Flavour, python: &str) -> PathBuf {
        self.trees[&flavour.id].state(&format!("compiles-{python}"))
    }
}
