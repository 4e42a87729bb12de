//! Keeps what an earlier cell of the run made for itself out of the next cell's wheel.
//!
//! Nothing says which command wrote an undeclared file. Where one may be a leftover, it is deleted together with the
//! record of all that could have written it. So it comes back if this cell makes it too.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::CmakeBuild;
use super::nested::Nested;
use super::rules::{binary_folders, installed_paths};
use super::words::small_file;
use crate::error::Result;
use crate::fingerprint::now;
use crate::ninja::{EdgeId, Graph, Kind};
use crate::system::files::{name_of, remove_file, remove_folder, rename};
use crate::system::stamp::{Stamp, digest};

/// What the cells so far have written in the tree.
#[derive(Default, Serialize, Deserialize)]
pub struct Leftovers {
    /// What the commands declare that they write, and whether it is linked.
    outputs: BTreeMap<PathBuf, bool>,
    /// All that configuring has written.
    configured: BTreeSet<PathBuf>,
    /// Those of them that could ship, or that speak of the interpreter.
    suspects: BTreeSet<PathBuf>,
    /// The minor versions of the interpreters before this one.
    earlier: BTreeSet<u32>,
    /// When the first cell and the latest began to configure.
    first_start: Option<i64>,
    start: i64,
}

impl Leftovers {
    /// Call when the tree has been cleared of all but its objects.
    pub fn reset(&mut self) {
        *self = Self { outputs: std::mem::take(&mut self.outputs), ..Self::default() };
    }

    /// Runs `configure` without the suspects, so that it asks again what it asks only `if(NOT EXISTS ...)`. A folder
    /// that it leaves alone was filled once and for all, such as with a download, and gets its files back.
    pub fn configure(
        &mut self,
        cell: &CmakeBuild,
        nested: &Nested,
        configure: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let aside = cell.tree.root.join("aside");
        let kept = |path: &Path| aside.join(digest(path.as_os_str().as_encoded_bytes()));
        fs_err::create_dir_all(&aside)?;
        self.suspects.retain(|path| path.is_file());
        self.suspects.iter().try_for_each(|path| rename(path, &kept(path)))?;
        self.start = now();
        self.first_start.get_or_insert(self.start);

        let mut outcome = configure();
        let mut written = self.written(cell, nested);
        let missing = Vec::from_iter(self.suspects.iter().filter(|path| !path.exists()));
        let live = HashSet::from_iter(written.iter().filter_map(|path| path.parent()));
        if missing.iter().any(|path| outcome.is_err() || self.may_be_left_over(cell, path, &live)) {
            self.configured.iter().chain(&written).try_for_each(|path| remove_file(path))?;
            remove_empty_folders(&cell.tree.build(), nested);
            outcome = configure();
            written = self.written(cell, nested);
        } else {
            missing.into_iter().try_for_each(|path| rename(&kept(path), path))?;
        }
        let (shipped, binary) = (shipped_files(cell, nested), binary_folders(cell));
        let names = names_of(cell.interpreter.minor);
        let names_python = |path: &Path| {
            let text = format!(
                "{} {}",
                name_of(path),
                String::from_utf8_lossy(&small_file(path).unwrap_or_default())
            );
            names.iter().any(|name| text.contains(name))
        };
        let is_suspect = |path: &&PathBuf| {
            shipped.contains(*path)
                || path.parent().is_some_and(|it| binary.contains(it)) && names_python(path)
        };
        self.suspects.extend(written.iter().filter(is_suspect).cloned());
        self.configured.extend(written);
        remove_folder(&aside)?;
        outcome
    }

    /// Removes the declared outputs that this cell does not make.
    pub fn sweep(&mut self, cell: &CmakeBuild, graph: &Graph, needed: &[EdgeId]) -> Result<()> {
        let outputs = needed.iter().map(|edge| &graph.edges[*edge]).flat_map(|edge| {
            edge.outputs.iter().map(|file| (graph.path(*file).to_owned(), edge.kind == Kind::Link))
        });
        let mut dead = std::mem::replace(&mut self.outputs, outputs.collect());
        let is_source = |path: &Path| graph.find(path).is_some_and(|file| graph.producer(file).is_none());
        dead.retain(|path, _| !self.outputs.contains_key(path) && !is_source(path) && !self.is_new(path));
        // POST_BUILD commands leave copies of a module, which the graph knows nothing of.
        let mut names =
            HashSet::<_>::from_iter(dead.iter().filter(|it| *it.1).filter_map(|it| it.0.file_name()));
        self.outputs.keys().filter_map(|path| path.file_name()).for_each(|name| _ = names.remove(name));
        let has_copies = !names.is_empty() && self.first_start != Some(self.start);
        let files = WalkDir::new(cell.tree.build()).into_iter().take_while(|_| has_copies).flatten();
        let copies = files.filter(|file| names.contains(file.file_name())).map(walkdir::DirEntry::into_path);
        let doomed = Vec::from_iter(dead.keys().cloned().chain(copies.filter(|path| !self.is_new(path))));
        let is_ours =
            |path: &&PathBuf| path.starts_with(&cell.tree.root) && (path.is_symlink() || path.is_file());
        doomed.iter().filter(is_ours).try_for_each(|path| remove_file(path))
    }

    /// Call after the build. The undeclared files that could ship, that an earlier cell's commands wrote, and that
    /// this cell's have passed over while they wrote beside them.
    pub fn survivors(&mut self, cell: &CmakeBuild, nested: &Nested) -> Vec<PathBuf> {
        let first_start = self.first_start.unwrap_or_default();
        let mut survivors = Vec::new();
        if first_start != self.start {
            // Compilers write these, and no command that we could repeat.
            let is_of_compile =
                |path: &Path| ["mod", "smod", "pdb"].iter().any(|it| path.extension() == Some(it.as_ref()));
            let mut files = shipped_files(cell, nested);
            files.retain(|it| {
                !self.outputs.contains_key(it) && !self.configured.contains(it) && !is_of_compile(it)
            });
            let live = HashSet::from_iter(
                files.iter().filter(|path| self.is_new(path)).filter_map(|it| it.parent()),
            );
            let is_built = |path: &&PathBuf| changed(path) > first_start && !self.is_new(path);
            survivors.extend(
                files.iter().filter(is_built).filter(|it| self.may_be_left_over(cell, it, &live)).cloned(),
            );
        }
        self.earlier.insert(cell.interpreter.minor);
        survivors
    }

    /// `live` are the folders that this cell has written to.
    fn may_be_left_over(&self, cell: &CmakeBuild, path: &Path, live: &HashSet<&Path>) -> bool {
        let name = path.strip_prefix(&cell.tree.root).unwrap_or(path).to_string_lossy();
        let mut others = self
            .earlier
            .iter()
            .filter(|minor| **minor != cell.interpreter.minor)
            .flat_map(|it| names_of(*it));
        path.parent().is_some_and(|folder| live.contains(folder)) || others.any(|other| name.contains(&other))
    }

    fn is_new(&self, path: &Path) -> bool {
        changed(path) > self.start
    }

    fn written(&self, cell: &CmakeBuild, nested: &Nested) -> BTreeSet<PathBuf> {
        own_files(&cell.tree.build(), usize::MAX, nested).filter(|path| self.is_new(path)).collect()
    }
}

/// A configure may take a folder for the sign that it has done its work.
fn remove_empty_folders(build: &Path, nested: &Nested) {
    let walk = WalkDir::new(build).min_depth(1).into_iter();
    let folders = walk.filter_entry(|it| it.file_type().is_dir() && !is_fetched(it.path(), nested)).flatten();
    // One that is not empty refuses.
    Vec::from_iter(folders).iter().rev().for_each(|folder| drop(std::fs::remove_dir(folder.path())));
}

fn changed(path: &Path) -> i64 {
    Stamp::of(path).map_or(0, |stamp| stamp.changed)
}

fn names_of(minor: u32) -> [String; 7] {
    ["3.", "cp3", "py3", "cpython-3", "(3, ", "python3", "Python3"].map(|start| format!("{start}{minor}"))
}

/// The tree's files that an install or stage rule could take.
fn shipped_files(cell: &CmakeBuild, nested: &Nested) -> BTreeSet<PathBuf> {
    let (build, binary) = (cell.tree.build(), binary_folders(cell));
    // A link in the tree may lead to the user's own files.
    let is_inside = |path: &PathBuf| {
        let mut folders = path.ancestors().take_while(|it| *it != build);
        path.starts_with(&build) && folders.all(|it| !it.is_symlink() && !is_fetched(it, nested))
    };
    let starts = installed_paths(cell)
        .into_iter()
        .chain(cell.layouts.iter().flat_map(|it| it.folders()).map(PathBuf::from))
        .filter(is_inside);
    starts
        .flat_map(|it| {
            Vec::from_iter(own_files(&it, if binary.contains(&it) { 1 } else { usize::MAX }, nested))
        })
        .collect()
}

/// The files under `folder` that are neither CMake's own nor fetched. Links are passed over.
fn own_files(folder: &Path, depth: usize, nested: &Nested) -> impl Iterator<Item = PathBuf> {
    let is_cmakes = |name: &str| {
        ["CMakeFiles", "CMakeCache.txt", "cmake_install.cmake"].contains(&name)
            || name.contains(".ninja")
            || name.starts_with("install_manifest")
    };
    let is_own = move |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_str();
        name.is_some_and(|name| !is_cmakes(name))
            && !(entry.file_type().is_dir() && is_fetched(entry.path(), nested))
    };
    let entries = WalkDir::new(folder).max_depth(depth).into_iter().filter_entry(is_own).flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

fn is_fetched(folder: &Path, nested: &Nested) -> bool {
    folder.ends_with("_deps") || nested.folders.contains(folder) || folder.join(".git").exists()
}
