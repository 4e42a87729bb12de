//! Where the backend builds one cell: a new copy of the project, at the same path for each cell of a lane.

use std::path::{Path, PathBuf};

use crate::backend::CellBuild;
use crate::error::{Result, first_few};
use crate::project::{Copy, Needs};
use crate::system::files::{children, empty_folder, load, remove_file, remove_folder, save};
use crate::tree::Tree;

/// A copy of the project, and a place for the backend's answers.
pub struct Workspace<'a> {
    /// The folder that holds the copy.
    pub root: &'a Path,
    pub copy: &'a Copy,
    pub answers: &'a Path,
}

/// Where the backend leaves its wheel.
pub fn answers(cell: &CellBuild) -> PathBuf {
    cell.tree.work.join("answers")
}

/// Holds the build folders that settings would put outside the copy.
pub fn build_folders(cell: &CellBuild) -> PathBuf {
    cell.tree.work.join("build-folders")
}

/// Runs `build` in a new workspace, and again in another if it has missed something there. The last copy stays until
/// the lane's next cell, since the wheel may need libraries from it.
pub fn build_in<T>(
    cell: &CellBuild,
    keeps_modules: bool,
    mut build: impl FnMut(&Workspace) -> Result<T>,
) -> Result<(Copy, T)> {
    let root = cell.tree.work.join("copy");
    let answers = answers(cell);
    let mut rules = cell.services.copying.clone();
    rules.is_prepared |= keeps_modules;

    // What one cell has missed, the flavour's later cells get at once, in any lane.
    let own_root = cell.tree.beside.clone().unwrap_or(cell.tree.root.clone());
    let memory = Tree { root: own_root, ..cell.tree.clone() }.state("copy-needs");
    let mut needs: Needs = load(&memory).unwrap_or_default();

    let mut tries = 0;
    let (copy, outcome) = Copy::build_in(cell.source, &root, &rules, &mut needs, |copy| {
        tries += 1;
        if tries > 1 {
            cell.log.line(
                "the build has looked for files that were not copied yet, so it starts again with them",
            );
        }
        empty_folder(&answers)?;
        empty_folder(&build_folders(cell))?;
        clear(cell.env.temporary)?;
        build(&Workspace { root: &root, copy, answers: &answers })
    })?;
    if tries > 1 {
        save(&memory, &needs)?;
    }
    if !copy.stale_modules.is_empty() && !cell.history.is_later {
        let names =
            copy.stale_modules.iter().map(|module| module.strip_prefix(cell.source).unwrap_or(module));
        let names = first_few(names.map(Path::display));
        cell.log
            .observer
            .note(&format!("left out, as an earlier build's, since git does not track it: {names}"));
    }
    Ok((copy, outcome))
}

/// Empties a folder, and keeps its mode.
fn clear(folder: &Path) -> Result<()> {
    for child in children(folder) {
        if child.is_dir() {
            remove_folder(&child)?;
        } else {
            remove_file(&child)?;
        }
    }
    Ok(())
}
