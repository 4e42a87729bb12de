//! Runs the recipe's `prepare` commands.

use std::collections::BTreeSet;
use std::iter::zip;
use std::path::{Path, PathBuf};

use super::build::Installed;
use super::candidate::Candidate;
use super::commands;
use super::lane::Lane;
use crate::error::Result;
use crate::event::Observer;
use crate::project::Project;
use crate::system::files;
use crate::system::process::{Log, Process};
use crate::system::walk::Walk;
use crate::tree::Tree;
use crate::uv::Uv;

const WRITTEN: &str = "prepared-files";

/// The services of `prepare`.
pub struct Preparer<'a> {
    pub project: &'a Project,
    pub uv: &'a Uv,
    pub cache_dir: &'a Path,
    pub observer: &'a dyn Observer,
}

impl Preparer<'_> {
    /// Runs each distinct `before-all` once for each platform, and then the recipe's commands in the build environment
    /// of the first cell.
    pub fn run(&self, candidates: &[Candidate]) -> Result<()> {
        let lane = candidates[0].lane;
        let tree = &lane.first.flavour.tree;
        lane.clear_for(lane.first, &[])?;
        let before = files_in(tree);
        let log = Log::create(&tree.log("prepare"), self.observer)?;
        let mut done = BTreeSet::new();
        for Candidate { cell, lane, .. } in candidates {
            if let Some(command) = &cell.commands.before_all
                && done.insert((command, cell.flavour.platform.name()))
            {
                commands::before_all(command, cell, lane, self.uv, &log)?;
            }
        }
        if !lane.first.prepare.is_empty() {
            self.run_recipes_commands(lane, &log)?;
        }
        files::save(&tree.state(WRITTEN), &Vec::from_iter(files_in(tree).difference(&before)))
    }

    fn run_recipes_commands(&self, lane: &Lane, log: &Log) -> Result<()> {
        let cell = lane.first;
        let environment = Installed::new(self.uv, cell, self.cache_dir, log)?.enter(cell)?;
        let variables = lane.variables(cell, Some(&environment));
        for (command, written) in zip(&cell.prepare, self.project.file.recipe.prepare.items()) {
            log.observer.note(&format!("preparing: {written}"));
            let process = Process::new(&command[0]).args(&command[1..]).current_dir(&self.project.source);
            process.envs(variables.changed()).run(log).map_err(|error| {
                error
                    .context("a `prepare` command failed")
                    .detail(format!("log: {}", lane.tree.log("prepare").display()))
            })?;
        }
        Ok(())
    }
}

/// Gives a clean tree what the commands have added to another.
pub fn copy_written(from: &Tree, to: &Tree) -> Result<()> {
    let mut copies = Vec::new();
    for file in written(from).into_iter().filter(|file| file.is_file()) {
        let Ok(inside) = file.strip_prefix(from.build()) else { continue };
        let copy = to.build().join(inside);
        fs_err::create_dir_all(copy.parent().expect("it is in the tree"))?;
        fs_err::copy(&file, &copy)?;
        copies.push(copy);
    }
    files::save(&to.state(WRITTEN), &copies)
}

/// What the commands added to the tree when they last ran. A resumed run with `--no-prepare` builds from these files.
pub fn written(tree: &Tree) -> Vec<PathBuf> {
    files::load(&tree.state(WRITTEN)).unwrap_or_default()
}

fn files_in(tree: &Tree) -> BTreeSet<PathBuf> {
    Walk::new(tree.build()).non_folders().filter(|path| path.to_str().is_some()).collect()
}
