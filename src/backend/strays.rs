//! Files that builds carry between a project's folder and its trees, and that would outlive their time.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Tree;
use crate::error::Result;
use crate::files::{self, children};
use crate::ledger::{Ledger, Seen};
use crate::stamp::{Stamp, file_digest};

/// Whether a file or folder is what tools leave among the sources.
pub fn is_litter(path: &Path) -> bool {
    let name = files::name_of(path);
    let marks = ["pyvenv.cfg", "CACHEDIR.TAG", "conda-meta", files::TREE_MARKER];
    [".git", "__pycache__"].contains(&&*name)
        || [".whl", ".sdk.zip", ".sdk.tar.gz", ".sdk.7z"].iter().any(|end| name.ends_with(end))
        || path.is_dir() && marks.iter().any(|mark| path.join(mark).exists())
}

/// The same, or a CMake build: what holds no sources of the project's.
pub fn is_tools_own(path: &Path) -> bool {
    is_litter(path) || path.join("CMakeCache.txt").exists()
}

impl Tree {
    /// Removes the tree's copies of sources that have gone or changed. `file(COPY)` would leave them to be installed.
    pub fn drop_stale_copies(&self, sources: &Ledger) -> Result<()> {
        let before: Ledger = files::load(&self.state("sources")).unwrap_or_default();
        let mut stale: BTreeMap<_, Vec<&Seen>> = BTreeMap::new();
        for (path, seen) in before
            .iter()
            .filter(|(path, seen)| sources.get(*path).is_none_or(|now| now.digest != seen.digest))
        {
            stale.entry(path.file_name()).or_default().push(seen);
        }
        // What FetchContent has downloaded would not come back.
        let walk = walkdir::WalkDir::new(self.build())
            .into_iter()
            .filter_entry(|it| !stale.is_empty() && it.file_name() != "_deps");
        for file in walk.flatten().filter(|entry| entry.file_type().is_file()) {
            let Some(namesakes) = stale.get(&Some(file.file_name())) else { continue };
            let size = Stamp::of(file.path()).map(|stamp| stamp.size);
            let digest = LazyCell::new(|| file_digest(file.path()).ok());
            // A large file has no digest.
            let is_copy =
                |old: &&Seen| size == Some(old.stamp.size) && (old.digest.is_none() || old.digest == *digest);
            if namesakes.iter().any(is_copy) {
                files::remove_file(file.path())?;
            }
        }
        files::save(&self.state("sources"), sources)
    }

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
