//! The crates of a build, and which of them have to do with Python.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::command;
use super::messages::split_name;
use super::options::Options;
use crate::backend::CellBuild;
use crate::error::{Error, Result};

/// The crates of a build, by name and version as cargo prints them: `pyo3 v0.20.3`.
#[derive(Default, Serialize, Deserialize)]
pub struct Crates(BTreeMap<String, Crate>);

/// One of the crates of a build.
#[derive(Default, Serialize, Deserialize)]
pub struct Crate {
    /// Its folder, if it is a path dependency.
    folder: Option<PathBuf>,
    /// It depends on Python's ABI, and must compile for each interpreter.
    pub uses_python: bool,
    /// It depends on PyO3's configuration, and so may compile for each interpreter.
    pub follows_python: bool,
    /// It depends on a procedural macro, which may read any file.
    uses_macros: bool,
}

/// For each node of `cargo tree`, those that depend on it directly.
///
/// A node is a crate with its features: a build script's copy of the crate may have others.
struct Users<'a>(BTreeMap<&'a str, Vec<&'a str>>);

impl<'a> Users<'a> {
    fn parse(tree: &'a str) -> Self {
        let mut users = BTreeMap::<&str, Vec<&str>>::new();
        let mut path = Vec::new();
        for (depth, node) in tree.lines().filter_map(|line| line.rsplit_once('\t')?.0.split_once(' ')) {
            path.truncate(depth.parse().unwrap_or_default());
            users.entry(node).or_default().extend(path.last());
            path.push(node);
        }
        Self(users)
    }

    /// The wanted nodes, and all that depend on them.
    fn dependents(&self, is_wanted: impl Fn(&str) -> bool) -> BTreeSet<&'a str> {
        let mut pending = Vec::from_iter(self.0.keys().copied().filter(|node| is_wanted(node)));
        let mut found = BTreeSet::new();
        while let Some(node) = pending.pop() {
            if found.insert(node) {
                pending.extend(&self.0[node]);
            }
        }
        found
    }
}

impl Crates {
    /// `cargo tree` applies features as a build does, which `cargo metadata` does not.
    pub fn resolve(options: &Options, cell: &CellBuild) -> Result<Self> {
        let tree = command::cargo("tree", options, cell)
            .args(["--edges", "normal,build", "--prefix", "depth"])
            .args(["--format", " {p}\t{f}\t"])
            .output()
            .map_err(|error| error.context("cargo cannot resolve the dependencies"))?;
        let crates = Self::parse(&tree);
        if options.binding.is_none() && crates.0.values().any(|known| known.uses_python) {
            return Err(Error::input("the crate uses PyO3, but only through another project's crate")
                .hint("list pyo3 among its own dependencies"));
        }
        Ok(crates)
    }

    fn parse(tree: &str) -> Self {
        let users = Users::parse(tree);
        let using = users.dependents(|node| node.starts_with("pyo3 ") || node.starts_with("pyo3-ffi "));
        let following = users.dependents(|node| node.starts_with("pyo3-build-config "));
        let with_macros = users.dependents(|node| node.contains(" (proc-macro)"));
        let mut crates = BTreeMap::<String, Crate>::new();
        for node in users.0.keys() {
            let (name, origin) = split_name(node.rsplit_once('\t').map_or(node, |(package, _)| package));
            let origin = origin.trim_start_matches(" (proc-macro)").strip_prefix(" (");
            let known = crates.entry(name.to_owned()).or_default();
            let folder = origin.and_then(|origin| origin.strip_suffix(')')).map(PathBuf::from);
            known.folder = folder.filter(|folder| folder.is_absolute());
            known.uses_macros |= with_macros.contains(node);
            known.uses_python |= using.contains(node);
            known.follows_python |= using.contains(node) || following.contains(node);
        }
        Self(crates)
    }

    pub fn get(&self, name: &str) -> Option<&Crate> {
        self.0.get(name)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Whether one of the project's own crates that depends on a procedural macro holds this file.
    pub fn is_with_macros(&self, file: &Path) -> bool {
        let holders =
            self.0.values().filter(|it| it.folder.as_ref().is_some_and(|folder| file.starts_with(folder)));
        holders.max_by_key(|it| &it.folder).is_some_and(|holder| holder.uses_macros)
    }

    /// Those of `files` that are in the crate's folder, and in no other crate's inside it.
    pub fn own_files<'a>(&self, of: &Crate, files: &'a BTreeSet<PathBuf>) -> Vec<&'a PathBuf> {
        let Some(own) = &of.folder else { return Vec::new() };
        let folders = || self.0.values().filter_map(|known| known.folder.as_ref());
        let innermost = |file: &Path| folders().filter(|folder| file.starts_with(folder)).max();
        files.iter().filter(|file| innermost(file) == Some(own)).collect()
    }
}
