//! Runs the recipe's `prepare` commands.

use std::collections::BTreeSet;
use std::iter::zip;
use std::path::PathBuf;

use walkdir::WalkDir;

use super::build::Installed;
use super::commands;
use super::lane::Lane;
use crate::error::Result;
use crate::event::Observer;
use crate::plan::Cell;
use crate::project::Project;
use crate::system::files;
use crate::system::process::{Log, Process};
use crate::tree::Tree;
use crate::uv::Uv;

const WRITTEN: &str = "prepared-files";

/// They run in the build environment of the lane's first cell, after each `before-all` of the `cells`.
pub fn run(project: &Project, cells: &[Cell], lane: &Lane, uv: &Uv, observer: &dyn Observer) -> Result<()> {
    let (cell, tree) = (lane.first, &lane.first.flavour.tree);
    lane.clear_for(cell, &[])?;
    let before = files_in(tree);
    let log = Log::create(&tree.log("prepare"), observer)?;
    let environment = Installed::new(uv, cell, &log)?.enter(cell)?;
    let variables = lane.variables(cell, Some(&environment));
    let mut done = BTreeSet::new();
    for (other, command) in cells.iter().filter_map(|it| Some((it, it.commands.before_all.as_ref()?))) {
        if done.insert(command) {
            commands::run("before-all", command, other, &lane.variables(other, Some(&environment)), &log)?;
        }
    }
    for (command, written) in zip(&cell.prepare, project.file.recipe.prepare.items()) {
        // As written, since a variable may hold a secret.
        observer.note(&format!("preparing: {written}"));
        let process = Process::new(&command[0]).args(&command[1..]).current_dir(&project.source);
        process.envs(variables.changed()).run(&log).map_err(|error| {
            error
                .context("a `prepare` command failed")
                .detail(format!("log: {}", tree.log("prepare").display()))
        })?;
    }
    files::save(&tree.state(WRITTEN), &Vec::from_iter(files_in(tree).difference(&before)))
}

/// What the commands added to the tree when they last ran. A resumed run with `--no-prepare` builds from these files.
pub fn written(tree: &Tree) -> Vec<PathBuf> {
    files::load(&tree.state(WRITTEN)).unwrap_or_default()
}

fn files_in(tree: &Tree) -> BTreeSet<PathBuf> {
    let paths = WalkDir::new(tree.build()).into_iter().flatten().filter(|it| !it.file_type().is_dir());
    paths.map(walkdir::DirEntry::into_path).filter(|path| path.to_str().is_some()).collect()
}
