//! Runs the recipe's `prepare` commands.

use std::collections::BTreeSet;
use std::iter::zip;
use std::path::{Path, PathBuf};

use super::build::Installed;
use super::candidate::Candidate;
use super::commands;
use super::lane::Lane;
use super::witness::{ONE_AT_A_TIME, Witness};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::fingerprint::{Scanner, Snapshot};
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
    pub fn run(&self, candidates: &[Candidate], scanner: &mut Scanner) -> Result<()> {
        let lane = candidates[0].lane;
        let tree = &lane.first.flavour.tree;
        lane.clear_for(lane.first, &[])?;
        let before = files_in(tree);
        let log = Log::create(&tree.log("prepare"), self.observer)?;
        self.run_before_all(candidates, scanner, &log)?;
        if !lane.first.prepare.is_empty() {
            self.run_recipes_commands(lane, &log)?;
        }
        files::save(&tree.state(WRITTEN), &Vec::from_iter(files_in(tree).difference(&before)))
    }

    /// Every platform is built from the one project folder, so their commands must all leave the same there.
    fn run_before_all(&self, candidates: &[Candidate], scanner: &mut Scanner, log: &Log) -> Result<()> {
        let mut after_first: Option<Snapshot> = None;
        for of_platform in candidates.chunk_by(|a, b| a.cell.flavour.platform == b.cell.flavour.platform) {
            let mut done = BTreeSet::new();
            for Candidate { cell, lane, .. } in of_platform {
                if let Some(command) = &cell.commands.before_all
                    && done.insert(command)
                {
                    commands::before_all(command, cell, lane, self.uv, log)?;
                }
            }
            let cell = of_platform[0].cell;
            if done.is_empty() || !cell.commands.is_for_several_platforms {
                continue;
            }
            let now = scanner.scan()?;
            let first = after_first.get_or_insert_with(|| now.clone());
            if let Some(change) = first.first_change(&now) {
                let platform = cell.flavour.platform.name();
                return Err(Error::input(format!(
                    "cibuildwheel's `before-all` leaves other files for {platform}"
                ))
                .detail(change.relative_to(&self.project.source).to_string())
                .hint(ONE_AT_A_TIME));
            }
        }
        Ok(())
    }

    fn run_recipes_commands(&self, lane: &Lane, log: &Log) -> Result<()> {
        let cell = lane.first;
        let environment = Installed::new(self.uv, cell, self.cache_dir, log)?.enter(cell)?;
        let mut variables = lane.variables(cell, Some(&environment));
        let witness = Witness::new(cell, &mut variables)?;
        for (command, written) in zip(&cell.prepare, self.project.file.recipe.prepare.items()) {
            log.observer.note(&format!("preparing: {written}"));
            let process = Process::new(&command[0]).args(&command[1..]).current_dir(&self.project.source);
            process.envs(variables.changed()).run(log).map_err(|error| {
                error
                    .context("a `prepare` command failed")
                    .detail(format!("log: {}", lane.tree.log("prepare").display()))
            })?;
        }
        witness.check("`prepare`")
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
