//! The custom commands of the targets in `build.same-for-all-pythons`, which run for a run's first cell only.
//!
//! They run first and by themselves, so that whatever changes in the tree meanwhile is theirs. Those files pass to the
//! later cells, unless something has written to one of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::ninja::{EdgeId, Graph};
use crate::system::files::{empty_folder, symlink};
use crate::system::stamp::Stamp;
use crate::system::walk::Walk;
use crate::tree::Tree;

/// Files, each with its stamp. A link's is its target's.
pub type Stamps = BTreeMap<PathBuf, Option<Stamp>>;

/// The commands that have run, and what they wrote.
#[derive(Default, Serialize, Deserialize)]
pub struct OnceSteps {
    /// By the names of their edges.
    done: BTreeSet<String>,
    files: Stamps,
}

impl OnceSteps {
    /// Call when the `steps` have run, with what the tree held `before` that.
    pub fn record(tree: &Tree, graph: &Graph, steps: &[EdgeId], before: &Stamps) -> Result<Self> {
        let mut files = stamps_under(&tree.build());
        files.retain(|path, stamp| before.get(path) != Some(stamp));
        // The compiles and links that ran on the way have records of their own.
        let is_reviewed = |path: &Path| {
            let producer = graph.find(path).and_then(|file| graph.producer(file));
            producer.is_some_and(|id| graph.edges[id].kind.is_compile_or_link() && !graph.edges[id].is_custom)
        };
        files.retain(|path, _| !is_reviewed(path) && !is_ninjas(tree, path));
        empty_folder(&tree.installed_once())?;
        copy_files(&tree.install(), &tree.installed_once())?;
        Ok(Self { done: steps.iter().map(|id| graph.edges[*id].name.clone()).collect(), files })
    }

    pub fn has_done(&self, graph: &Graph, steps: &[EdgeId]) -> bool {
        steps.iter().all(|id| self.done.contains(&graph.edges[*id].name))
    }

    /// Gives this cell what the steps put in the install folder, which each cell takes with it.
    pub fn reinstall(tree: &Tree) -> Result<()> {
        copy_files(&tree.installed_once(), &tree.install())
    }

    pub fn are_intact(&self) -> bool {
        let content = |stamp: Option<Stamp>| stamp.map(|stamp| (stamp.size, stamp.inode, stamp.modified));
        self.files.iter().all(|(path, stamp)| content(Stamp::of(path)) == content(*stamp))
    }

    /// Call when the review has given files their old times back.
    pub fn take_new_times(&mut self, is_restored: impl Fn(&Path) -> bool) {
        for (path, stamp) in self.files.iter_mut().filter(|(path, _)| is_restored(path)) {
            *stamp = Stamp::of(path);
        }
    }

    pub fn places(&self) -> impl Iterator<Item = PathBuf> {
        self.files.keys().cloned()
    }
}

/// The files and links under a folder.
pub fn stamps_under(folder: &Path) -> Stamps {
    Walk::new(folder).non_folders().map(|path| (path.clone(), Stamp::of(&path))).collect()
}

/// The outer build's own manifest and logs.
fn is_ninjas(tree: &Tree, path: &Path) -> bool {
    path.parent() == Some(&tree.build()) && path.to_string_lossy().contains(".ninja")
}

fn copy_files(from: &Path, to: &Path) -> Result<()> {
    for file in stamps_under(from).into_keys() {
        let copy = to.join(file.strip_prefix(from).expect("it is in the folder"));
        fs_err::create_dir_all(copy.parent().unwrap_or(to))?;
        match std::fs::read_link(&file) {
            Ok(target) => symlink(&target, &copy)?,
            Err(_) => _ = fs_err::copy(&file, &copy)?,
        }
    }
    Ok(())
}
