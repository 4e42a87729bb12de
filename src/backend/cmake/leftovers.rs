//! Removes from the tree what an earlier cell made for itself, so that no later wheel can take it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::Job;
use crate::error::Result;
use crate::files::{children, name_of, normalize, real, remove_file, remove_folder, rename, resolve};
use crate::ninja::{EdgeId, Graph, Kind};
use crate::stamp::{Stamp, digest};

const READ_LIMIT: u64 = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Leftovers {
    /// What the commands write, and whether it is linked.
    outputs: BTreeMap<PathBuf, bool>,
    /// What the last configure wrote that could ship, or that speaks of its interpreter.
    configured: BTreeSet<PathBuf>,
}

impl Leftovers {
    /// Runs `configure` without the files that the last one wrote. It then asks again what it asks only
    /// `if(NOT EXISTS ...)`, and a file that it no longer writes is gone.
    ///
    /// A project may also fill a folder once and never again. Such a folder gets its files back.
    pub fn configure_afresh(&mut self, job: &Job, configure: impl Fn() -> Result<()>) -> Result<()> {
        let aside = job.tree.root.join("aside");
        let kept = |path: &Path| aside.join(digest(path.as_os_str().as_encoded_bytes()));
        let put_back = |path: &PathBuf| {
            if path.exists() || !kept(path).exists() { Ok(()) } else { rename(&kept(path), path) }
        };
        fs_err::create_dir_all(&aside)?;
        fs_err::write(aside.join("now"), "")?;
        let started = Stamp::of(&aside.join("now")).map_or(0, |stamp| stamp.modified);
        self.configured
            .iter()
            .filter(|path| path.is_file())
            .try_for_each(|path| rename(path, &kept(path)))?;

        let mut outcome = configure();
        let is_new =
            |path: &PathBuf| Stamp::of(path).is_some_and(|stamp| stamp.modified >= started) && path.is_file();
        let folders: BTreeSet<&Path> = self.configured.iter().filter_map(|path| path.parent()).collect();
        let live: BTreeSet<&Path> = folders
            .into_iter()
            .filter(|folder| outcome.is_ok() && children(folder).iter().any(is_new))
            .collect();
        self.configured
            .iter()
            .filter(|path| path.parent().is_none_or(|folder| !live.contains(folder)))
            .try_for_each(put_back)?;
        if outcome.is_err() && !self.configured.is_empty() {
            outcome = configure();
        }
        outcome?;
        self.configured = candidates(job).into_iter().filter(is_new).collect();
        remove_folder(&aside)
    }

    /// Removes the outputs that this cell does not make.
    pub fn sweep(&mut self, job: &Job, graph: &Graph, needed: &[EdgeId]) -> Result<()> {
        let outputs = needed.iter().map(|edge| &graph.edges[*edge]).flat_map(|edge| {
            edge.outputs.iter().map(|file| (graph.path(*file).to_owned(), edge.kind == Kind::Link))
        });
        let before = std::mem::replace(&mut self.outputs, outputs.collect());
        let is_source = |path: &Path| graph.find(path).is_some_and(|file| graph.producer(file).is_none());
        let dead = before.iter().filter(|(path, _)| !self.outputs.contains_key(*path) && !is_source(path));
        let mut doomed: Vec<PathBuf> = dead.clone().map(|(path, _)| path.clone()).collect();
        // POST_BUILD commands leave copies of a module that the graph knows nothing of.
        let mut names: HashSet<_> =
            dead.filter(|(_, linked)| **linked).filter_map(|(path, _)| path.file_name()).collect();
        self.outputs.keys().filter_map(|path| path.file_name()).for_each(|name| _ = names.remove(name));
        if !names.is_empty() {
            let files = walkdir::WalkDir::new(job.tree.build()).into_iter().flatten();
            doomed.extend(
                files.filter(|file| names.contains(file.file_name())).map(walkdir::DirEntry::into_path),
            );
        }
        doomed.iter().filter(|path| path.starts_with(&job.tree.root)).try_for_each(|path| remove(path))
    }
}

/// The tree's files that an install or stage rule takes by folder, and those that name the interpreter.
fn candidates(job: &Job) -> Vec<PathBuf> {
    let minor = job.interpreter.minor;
    let names =
        ["3.", "cp3", "cpython-3", "(3, ", "python3", "Python3"].map(|start| format!("{start}{minor}"));
    let names_python = |path: &PathBuf| {
        let is_small = Stamp::of(path).is_some_and(|stamp| stamp.size <= READ_LIMIT);
        let bytes = if is_small { std::fs::read(path).unwrap_or_default() } else { Vec::new() };
        let text = format!("{:?} {}", path.file_name(), String::from_utf8_lossy(&bytes));
        names.iter().any(|name| text.contains(name))
    };
    let binary = binary_folders(job);
    let generated = binary.iter().filter(|folder| !folder.join("CMakeLists.txt").exists());
    let mut files: Vec<PathBuf> =
        generated.flat_map(|folder| children(folder)).filter(names_python).collect();
    for folder in
        installed_paths(job).iter().chain(job.staged).filter(|path| path.starts_with(job.tree.build()))
    {
        let walk =
            walkdir::WalkDir::new(folder).max_depth(if binary.contains(folder) { 1 } else { usize::MAX });
        files.extend(walk.into_iter().flatten().map(walkdir::DirEntry::into_path));
    }
    let is_fetched = |path: &Path| {
        path.ancestors()
            .take_while(|it| *it != job.tree.root)
            .any(|it| it.ends_with("_deps") || it.join(".git").exists())
    };
    let is_cmakes =
        |name: &str| ["CMakeCache.txt", "cmake_install.cmake"].contains(&name) || name.contains(".ninja");
    // A link in the tree may lead to the user's own files.
    let root = resolve(&job.tree.root).unwrap_or_else(|_| job.tree.root.clone());
    let is_inside = |path: &Path| real(path.with_file_name("")).is_ok_and(|it| it.starts_with(&root));
    files.retain(|path| !is_cmakes(&name_of(path)) && !is_fetched(path) && is_inside(path));
    files
}

/// The files and folders that CMake's install rules take.
pub fn installed_paths(job: &Job) -> Vec<PathBuf> {
    static RULE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)file\(INSTALL .*? FILES((?:\s+"[^"]*")+)"#).expect("a valid pattern")
    });
    let mut paths = Vec::new();
    for folder in binary_folders(job) {
        let rules = std::fs::read_to_string(folder.join("cmake_install.cmake")).unwrap_or_default();
        for rule in RULE.captures_iter(&rules) {
            paths.extend(rule[1].split('"').skip(1).step_by(2).map(|path| normalize(Path::new(path))));
        }
    }
    paths
}

/// The tree's folder for each `CMakeLists.txt`.
fn binary_folders(job: &Job) -> BTreeSet<PathBuf> {
    let targets = std::fs::read_to_string(job.tree.build().join("CMakeFiles/TargetDirectories.txt"))
        .unwrap_or_default();
    let folders = targets.lines().filter_map(|target| Some(Path::new(target).parent()?.parent()?.to_owned()));
    folders.filter(|folder| folder.starts_with(&job.tree.root)).collect()
}

fn remove(path: &Path) -> Result<()> {
    if path.is_symlink() || path.is_file() {
        remove_file(path)?;
    }
    Ok(())
}
