//! Files that builds link into the project's folder, where the next cell would find them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Tree;
use crate::error::Result;
use crate::files::{self, children};
use crate::stamp::Stamp;

impl Tree {
    /// Notes what this cell has linked outside the tree, and returns what only other cells, of any flavour, have.
    pub fn made_by_other_cells(&self, linked: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let listed =
            |tree: &Tree| files::load::<BTreeMap<PathBuf, Stamp>>(&tree.linked_outside()).unwrap_or_default();
        let outside = linked.iter().filter(|path| !path.starts_with(&self.root));
        let mut own = listed(self);
        own.extend(outside.filter_map(|path| Some((path.clone(), Stamp::of(path)?))));
        files::save(&self.linked_outside(), &own)?;
        let trees = children(self.root.parent().unwrap_or(&self.root)).into_iter().map(|root| Tree { root });
        let all = trees.flat_map(|tree| listed(&tree));
        Ok(all
            .filter(|(path, stamp)| !linked.contains(path) && Stamp::of(path) == Some(*stamp))
            .map(|(path, _)| path)
            .collect())
    }
}
