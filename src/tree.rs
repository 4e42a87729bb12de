//! A build tree: where things are in it, and that it is ours alone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;
use walkdir::WalkDir;

use crate::error::{Error, Result};
use crate::event::Observer;
use crate::system::files::{self, TREE_MARKER, children, name_of};
use crate::system::process::check_interrupt;
use crate::system::stamp::Stamp;
use crate::system::work_folder::WorkFolder;

const OUTSIDE: &str = "linked-outside.json";
const COSTS: &str = "costs.json";
const OBJECTS: &str = "objects";
const INSTALLED_ONCE: &str = "installed-once";
/// What whlfactory itself keeps at the top of a tree, from one cell to the next.
const OURS: [&str; 15] = [
    TREE_MARKER,
    ".gitignore",
    OUTSIDE,
    COSTS,
    OBJECTS,
    INSTALLED_ONCE,
    "state",
    "logs",
    "slot",
    "toolkit",
    "cells",
    "environments",
    "locks",
    "test",
    "library-wheel",
];
/// No flavour's name starts so.
const SIDE: &str = "_lane";

/// A build folder.
#[derive(Clone, Debug, Serialize)]
pub struct Tree {
    pub root: PathBuf,
    /// Where its builds run. That is `root`, unless its backend works apart from the project. It is then a folder in
    /// the cache, with the same last name, and lasts for one run.
    #[serde(skip)]
    pub work: PathBuf,
    /// The name of the folder in which the backend's tool works.
    pub tool: &'static str,
    /// If it is a side lane's: the root of the flavour's own tree.
    pub beside: Option<PathBuf>,
}

/// Keeps other runs out of a tree while it lives.
#[derive(Debug)]
pub struct Claim {
    root: PathBuf,
    _work: Option<WorkFolder>,
    _lock: std::fs::File,
}

impl Tree {
    fn is_tree(folder: &Path) -> bool {
        folder.join(TREE_MARKER).exists()
    }

    /// Whether a path is in the tree, or where its builds run.
    pub fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.root) || path.starts_with(&self.work)
    }

    /// The tree of the flavour's lane `number`, from 2 up. It is as deep as this one, so relative paths stay the same.
    pub fn side(&self, number: usize) -> Self {
        let name = format!("{SIDE}{number}-{}", name_of(&self.root));
        let root = self.root.with_file_name(&name);
        let work = self.work.with_file_name(&name);
        Self { root, work, tool: self.tool, beside: Some(self.root.clone()) }
    }

    pub fn is_side(&self) -> bool {
        self.beside.is_some()
    }

    /// Removes the trees of its side lanes. They last for one run, since the stored objects fill them again.
    pub fn remove_sides(&self) -> Result<()> {
        let is_side = |folder: &PathBuf| {
            let name = name_of(folder);
            let number = name.strip_prefix(SIDE).and_then(|rest| rest.split('-').next()?.parse().ok());
            number.is_some_and(|number| self.side(number).root == *folder) && Self::is_tree(folder)
        };
        for folder in children(self.root.parent().unwrap_or(&self.root)).into_iter().filter(is_side) {
            // The marker goes last, so that a kill leaves nothing that looks like someone else's.
            remove_all_but(&folder, &[folder.join(TREE_MARKER)].into())?;
            files::remove_folder(&folder)?;
        }
        Ok(())
    }

    /// The launcher's store.
    #[cfg(unix)]
    pub fn objects(&self) -> PathBuf {
        self.root.join(OBJECTS)
    }

    /// The time and memory of each compile. These outlive a clean.
    #[cfg(unix)]
    pub fn costs(&self) -> PathBuf {
        self.root.join(COSTS)
    }

    /// Where the backend's tool works: `${build}`.
    pub fn build(&self) -> PathBuf {
        self.root.join(self.tool)
    }

    /// The current interpreter's headers and build requirements.
    pub fn slot(&self) -> PathBuf {
        self.root.join("slot")
    }

    /// Where CMake installs. It is the same for every cell, since command lines may name it.
    pub fn install(&self) -> PathBuf {
        self.root.join("install")
    }

    /// A copy of what the steps that run only once have installed.
    pub fn installed_once(&self) -> PathBuf {
        self.root.join(INSTALLED_ONCE)
    }

    pub fn environment(&self, python: &str) -> PathBuf {
        self.work.join("environments").join(python)
    }

    /// A cell's own files, which no other cell's build touches.
    pub fn scratch(&self, python: &str) -> PathBuf {
        self.root.join("cells").join(python)
    }

    /// Where a cell's backend leaves `platlib`, `data`, `headers`, `scripts` and `metadata`.
    pub fn installed(&self, python: &str) -> PathBuf {
        self.scratch(python).join("installed")
    }

    pub fn log(&self, name: &str) -> PathBuf {
        self.root.join("logs").join(format!("{name}.log"))
    }

    /// Where the tree keeps its records.
    pub fn states(&self) -> PathBuf {
        self.root.join("state")
    }

    pub fn state(&self, name: &str) -> PathBuf {
        self.states().join(format!("{name}.json"))
    }

    /// Lists what its builds have linked outside it. That outlives a clean, and so does the list.
    fn linked_outside(&self) -> PathBuf {
        self.root.join(OUTSIDE)
    }

    /// Notes what this cell has linked outside the tree, and returns what only other cells, of any flavour, have.
    pub fn made_by_other_cells(&self, linked: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let listed =
            |tree: &Tree| files::load::<BTreeMap<PathBuf, Stamp>>(&tree.linked_outside()).unwrap_or_default();
        let outside = linked.iter().filter(|path| !self.holds(path));
        let mut own = listed(self);
        own.extend(outside.filter_map(|path| Some((path.clone(), Stamp::of(path)?))));
        files::save(&self.linked_outside(), &own)?;
        let mut of_others = Vec::new();
        for root in children(self.root.parent().unwrap_or(&self.root)) {
            for (path, stamp) in listed(&Tree { root, ..self.clone() }) {
                if !linked.contains(&path) && Stamp::of(&path) == Some(stamp) {
                    of_others.push(path);
                }
            }
        }
        Ok(of_others)
    }

    /// Removes all that builds have written, but for these files and folders. What other cells are using stays.
    pub fn clear_except(&self, kept: &BTreeSet<PathBuf>) -> Result<()> {
        let ours = OURS.iter().map(|name| self.root.join(name));
        remove_all_but(&self.root, &kept.iter().cloned().chain(ours).collect())
    }

    /// Removes all that the backend's tool has made and noted, but for these files. Other cells' files stay.
    pub fn forget_build(&self, kept: &BTreeSet<PathBuf>) -> Result<()> {
        files::remove_file(&self.state(self.tool))?;
        if self.build().is_dir() { remove_all_but(&self.build(), kept) } else { Ok(()) }
    }

    /// Gives a clean tree all that the backend's tool has made and noted here. cargo goes by file times, so they stay.
    pub fn copy_build_to(&self, other: &Self) -> Result<()> {
        for entry in WalkDir::new(self.build()) {
            check_interrupt()?;
            let entry = entry?;
            let copy = other.root.join(entry.path().strip_prefix(&self.root).expect("it is in the tree"));
            if entry.file_type().is_dir() {
                fs_err::create_dir_all(copy)?;
            } else if entry.file_type().is_file() {
                fs_err::copy(entry.path(), &copy)?;
                files::set_modified(&copy, entry.metadata()?.modified()?)?;
            } else {
                #[cfg(unix)]
                fs_err::os::unix::fs::symlink(fs_err::read_link(entry.path())?, copy)?;
            }
        }
        self.copy_states_to(other)
    }

    /// The records name the tree's own path, so each copy gets the other tree's in its place.
    fn copy_states_to(&self, other: &Self) -> Result<()> {
        let root_in_json = |tree: &Self| serde_json::json!(tree.root.join("")).to_string();
        let ours = root_in_json(self);
        let theirs = root_in_json(other);
        for state in children(&self.states()) {
            if state.extension().is_some_and(|suffix| suffix == "json") {
                let text =
                    fs_err::read_to_string(&state)?.replace(ours.trim_matches('"'), theirs.trim_matches('"'));
                files::write_whole(&other.states().join(name_of(&state)), text)?;
            }
        }
        Ok(())
    }

    /// Refuses a folder that holds someone else's files.
    pub fn check_ours(&self) -> Result<()> {
        let occupied = self.root.is_file()
            || std::fs::read_dir(&self.root).is_ok_and(|mut entries| entries.next().is_some());
        if occupied && !Self::is_tree(&self.root) {
            return Err(Error::input(format!(
                "{} is not a build tree of whlfactory's, and is not empty",
                self.root.display()
            ))
            .hint("move it away, or choose another place with --build-dir"));
        }
        Ok(())
    }

    /// Waits for any other run to leave the tree.
    pub fn claim(&self, observer: &dyn Observer) -> Result<Claim> {
        self.check_ours()?;
        fs_err::create_dir_all(&self.root)?;
        let lock = files::lock(&self.root.join(TREE_MARKER), || {
            observer.note(&format!("waiting for another run to finish with {}", self.root.display()));
        })?;
        files::write_if_changed(&self.root.join(".gitignore"), "*\n")?;
        let work = if self.work == self.root { None } else { Some(WorkFolder::claim(&self.work, observer)?) };
        Ok(Claim { root: self.root.clone(), _work: work, _lock: lock })
    }
}

impl Claim {
    /// The stored objects can stay, since their keys hold all that they were made from.
    pub fn clean(&self, keeps_objects: bool) -> Result<()> {
        // The state goes first: a tree without it is never resumed.
        files::empty_folder(&self.root.join("state"))?;
        let mut kept = vec![TREE_MARKER, ".gitignore", OUTSIDE, COSTS, "state"];
        if keeps_objects {
            kept.push(OBJECTS);
        }
        remove_all_but(&self.root, &kept.iter().map(|name| self.root.join(name)).collect())
    }
}

/// A link is removed, and never followed.
fn remove_all_but(folder: &Path, kept: &BTreeSet<PathBuf>) -> Result<()> {
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let first_kept = kept.range(path.clone()..).next().filter(|kept| kept.starts_with(&path));
        match (entry.file_type()?.is_dir(), first_kept) {
            (_, Some(kept)) if *kept == path => {}
            (true, Some(_)) => remove_all_but(&path, kept)?,
            (true, None) => files::remove_folder(&path)?,
            (false, _) => files::remove_file(&path)?,
        }
    }
    Ok(())
}
