//! What the launchers of all a run's cells have in common: the stored objects, and the costs of compiles.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::error::Result;
use crate::launcher::{Budget, Store};
use crate::system::files::{self, children, name_of, remove_folder};
use crate::tree::Tree;

/// Each flavour's own tree has a store, and a launcher may take from any of them.
pub struct Stores {
    pub budget: Budget,
    /// By flavour.
    trees: BTreeMap<String, Tree>,
}

impl Stores {
    pub fn open(trees: &BTreeMap<String, Tree>) -> Self {
        let budget = Budget::default();
        for tree in trees.values() {
            budget.costs.load(&tree.costs());
        }
        Self { budget, trees: trees.clone() }
    }

    /// If the run `is_whole`, drops the objects that no interpreter's last build has used.
    pub fn close(&self, is_whole: bool) -> Result<()> {
        for tree in self.trees.values().filter(|tree| tree.objects().is_dir()) {
            self.budget.costs.save(&tree.costs())?;
            if is_whole {
                let lists =
                    children(&tree.states()).into_iter().filter(|file| name_of(file).starts_with("objects-"));
                let keys = lists.filter_map(|list| files::load::<Vec<String>>(&list)).flatten();
                Store::keep_only(&tree.objects(), &keys.collect())?;
            }
        }
        remove_folder(&self.locks())
    }

    pub fn store(&self, flavour: &str) -> Result<Store> {
        let own = self.trees[flavour].objects();
        let locks = self.locks();
        fs_err::create_dir_all(&own)?;
        fs_err::create_dir_all(&locks)?;
        let others = self.trees.values().map(Tree::objects).filter(|folder| *folder != own).collect();
        Ok(Store { own, others, locks })
    }

    /// Notes the objects that an interpreter's build has used, so that `close` leaves them.
    pub fn keep(&self, flavour: &str, python: &str, keys: &[&String]) -> Result<()> {
        files::save(&self.trees[flavour].state(&format!("objects-{python}")), &keys)
    }

    fn locks(&self) -> PathBuf {
        self.trees.values().next().expect("a run has a flavour").root.join("locks")
    }
}
