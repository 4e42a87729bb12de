//! What the launchers of all a run's cells have in common.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use super::recompiles::Compiles;
use crate::backend::built::Built;
use crate::backend::request::Flavour;
use crate::error::{Error, Result};
use crate::guard::Policy;
use crate::launcher::{Budget, Store};
use crate::system::files::{self, children, name_of, remove_folder};
use crate::tree::Tree;

/// The stored objects, the costs and the compiles of a run.
pub struct Sharing {
    pub(super) budget: Budget,
    /// By flavour: its own tree, and its compiles.
    flavours: BTreeMap<String, (Tree, Mutex<Compiles>)>,
    /// For each object that this run has stored and no cell has been credited with: the cell that compiled it.
    new: Mutex<HashMap<String, usize>>,
}

impl Sharing {
    pub const EXISTS: bool = true;

    /// The run must hold the flavours' trees.
    pub fn open<'a>(flavours: impl Iterator<Item = &'a Flavour>) -> Self {
        let flavours =
            BTreeMap::from_iter(flavours.map(|it| (it.name.clone(), (it.tree.clone(), Mutex::default()))));
        let budget = Budget::default();
        flavours.values().for_each(|(tree, _)| budget.costs.load(&tree.costs()));
        Self { budget, flavours, new: Mutex::default() }
    }

    /// The time spent so far on finding out what can be shared.
    pub fn keying(&self) -> Duration {
        self.budget.keying()
    }

    /// Call for each built cell in order. A compile counts for the first cell that needs it, whichever lane ran it. Then
    /// the guard judges those that are this cell's, and its warnings come back.
    pub fn settle(
        &self,
        flavour: &Flavour,
        cell: usize,
        policy: &Policy,
        built: &mut Built,
    ) -> Result<Vec<Error>> {
        let mut new = self.new.lock().expect("the map is whole");
        // One that an earlier cell compiled is left only if that cell failed.
        let count = built.stored.iter().filter(|key| new.remove(*key).is_some_and(|by| by >= cell)).count();
        built.summary.compiled += count;
        built.summary.reused -= count;
        self.compiles(flavour).verdict(cell, policy)
    }

    /// If the run `is_whole`, drops the objects that no interpreter's last build has used.
    pub fn close(&self, is_whole: bool) -> Result<()> {
        for (tree, _) in self.flavours.values().filter(|(tree, _)| tree.objects().is_dir()) {
            self.budget.costs.save(&tree.costs())?;
            if is_whole {
                let lists =
                    children(&tree.states()).into_iter().filter(|it| name_of(it).starts_with("objects-"));
                let keys = lists.filter_map(|list| files::load::<Vec<String>>(&list)).flatten();
                Store::keep_only(&tree.objects(), &keys.collect())?;
            }
        }
        remove_folder(&self.locks())
    }

    pub(super) fn store(&self, flavour: &Flavour) -> Result<Store> {
        let (own, locks) = (self.flavours[&flavour.name].0.objects(), self.locks());
        [&own, &locks].into_iter().try_for_each(fs_err::create_dir_all)?;
        let others = self.flavours.values().map(|(tree, _)| tree.objects()).filter(|it| *it != own).collect();
        Ok(Store { own, others, locks })
    }

    pub(super) fn keep(&self, flavour: &Flavour, python: &str, keys: &[&String]) -> Result<()> {
        files::save(&self.flavours[&flavour.name].0.state(&format!("objects-{python}")), &keys)
    }

    pub(super) fn add_new(&self, key: &str, cell: usize) {
        self.new.lock().expect("the map is whole").insert(key.to_owned(), cell);
    }

    pub(super) fn compiles(&self, flavour: &Flavour) -> MutexGuard<'_, Compiles> {
        self.flavours[&flavour.name].1.lock().expect("the compiles are whole")
    }

    fn locks(&self) -> PathBuf {
        self.flavours.values().next().expect("a run has a flavour").0.root.join("locks")
    }
}
