//! Runs the commands that write headers and sources.
//!
//! They write to an empty folder, which is then mirrored. So a file keeps its time unless its bytes change, and
//! one that is no longer written is gone.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::backend::CellBuild;
use crate::error::{Error, Result};
use crate::fingerprint::{Inputs, Reading, Reason, key};
use crate::python::mirror::{files, mirror};
use crate::system::files::empty_folder;
use crate::system::process::Process;
use crate::system::stamp::file_digest;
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

/// Returns a digest of what they wrote.
pub fn run(generators: &[Generator], cell: &CellBuild, inputs: &mut Inputs) -> Result<String> {
    const PLACE: &str = "a generator writes to the empty folder in which it starts, and reads from ${source}";
    let folder = cell.tree.root.join("generating");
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
        named
            .filter(|path| !path.starts_with(&cell.tree.root))
            .for_each(|it| inputs.add_file(it, Reading::Small));
        let process = Process::new(&command[0]).args(&command[1..]).envs(cell.variables.changed());
        let outcome = process.current_dir(&folder).run(cell.log);
        outcome.map_err(|error| error.context("a `generate` command failed").hint(PLACE))?;
    }
    let written = files(&folder)?;
    if written.is_empty() {
        return Err(Error::step("the `generate` commands left no file").hint(PLACE));
    }
    mirror(&written, &output_folder(cell.tree))?;
    let digests = written.iter().map(|(name, file)| Ok((name.to_string_lossy(), file_digest(file)?)));
    Ok(key(&digests.collect::<Result<Vec<_>>>()?))
}
