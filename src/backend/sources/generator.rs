//! Runs the commands that write headers and sources.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::backend::CellBuild;
use crate::error::{Error, Result};
use crate::fingerprint::{Inputs, Reading, Reason};
use crate::python::mirror::files;
use crate::system::files::empty_folder;
use crate::system::process::Process;
use crate::tree::Tree;

/// An entry of `build.generate`.
#[derive(Debug, Serialize)]
pub struct Generator {
    pub command: Vec<String>,
    /// What it reads outside the project, if the recipe says.
    pub inputs: Option<Vec<PathBuf>>,
}

pub fn output_folder(tree: &Tree) -> PathBuf {
    tree.build().join("generated")
}

pub fn run(generators: &[Generator], cell: &CellBuild, inputs: &mut Inputs) -> Result<()> {
    const PLACE: &str = "a generator writes to the empty folder in which it starts, and reads from ${source}";
    let folder = output_folder(cell.tree);
    empty_folder(&folder)?;
    for Generator { command, inputs: declared } in generators {
        if declared.is_none() {
            inputs.doubt =
                Some(Reason::Unwatched("a `generate` command does not list its `inputs`".to_owned()));
        }
        for path in declared.iter().flatten() {
            if !path.exists() {
                return Err(Error::input(format!("the generator's input {} does not exist", path.display())));
            }
            inputs.add_all_under(path, |_| true);
        }
        let named = command.iter().map(Path::new).filter(|path| path.is_absolute() && path.is_file());
        for path in named.filter(|path| !path.starts_with(&cell.tree.root)) {
            inputs.add_file(path, Reading::Small);
        }
        let process = Process::new(&command[0]).args(&command[1..]).envs(cell.env.variables.changed());
        let outcome = process.current_dir(&folder).run(cell.log);
        outcome.map_err(|error| error.context("a `generate` command failed").hint(PLACE))?;
    }
    if files(&folder)?.is_empty() {
        return Err(Error::step("the `generate` commands left no file").hint(PLACE));
    }
    Ok(())
}
