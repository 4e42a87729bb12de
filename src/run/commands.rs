//! Runs cibuildwheel's `before-all` and `before-build`.

use crate::error::Result;
use crate::plan::Cell;
use crate::system::process::{Log, Process};
use crate::system::variables::Variables;

/// `key` is the command's setting. `variables` lead to the cell's build environment.
pub fn run(key: &str, command: &str, cell: &Cell, variables: &Variables, log: &Log) -> Result<()> {
    log.observer.note(&format!("{}: running `{key}`", cell.id));
    let shell = Process::shell(command).envs(variables.changed()).current_dir(&cell.commands.folder);
    let name = key.to_uppercase().replace('-', "_");
    shell.run(log).map_err(|error| {
        error.context(format!("cibuildwheel's `{key}` failed")).hint(format!(
            "it runs on this machine, and in no container: to replace it here, set CIBW_{name}"
        ))
    })
}
