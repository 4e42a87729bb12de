//! Runs cibuildwheel's `before-all` and `before-build`.
//!
//! They get a Python environment of their own, as under cibuildwheel, where the build is isolated from what they
//! install. Only its programs are on the build's PATH.

use super::lane::Lane;
use super::witness::Witness;
use crate::error::Result;
use crate::plan::{Cell, commands_environment, installers};
use crate::project::cibuildwheel::refuse_managers;
use crate::python::Environment;
use crate::system::process::{Log, Process};
use crate::system::variables::Variables;
use crate::uv::Uv;

pub fn before_all(command: &str, cell: &Cell, lane: &Lane, uv: &Uv, log: &Log) -> Result<()> {
    let environment = own_environment(command, cell, uv, log)?;
    run("before-all", command, cell, &lane.variables(cell, Some(&environment)), log)
}

/// `of_build` is the cell's build environment, which it has entered.
pub fn before_build(
    command: &str,
    cell: &Cell,
    lane: &Lane,
    of_build: Option<&Environment>,
    uv: &Uv,
    log: &Log,
) -> Result<()> {
    let variables = if cell.commands.shares_environment {
        lane.variables(cell, of_build)
    } else {
        lane.variables(cell, Some(&own_environment(command, cell, uv, log)?))
    };
    run("before-build", command, cell, &variables, log)
}

fn own_environment(command: &str, cell: &Cell, uv: &Uv, log: &Log) -> Result<Environment> {
    let folder = commands_environment(&cell.flavour.tree);
    let environment = cell.flavour.environment(uv, &cell.interpreter, &folder, log)?;
    environment.install(uv, &installers(&[command]), log)?;
    Ok(environment)
}

/// `key` is the command's setting.
fn run(key: &str, command: &str, cell: &Cell, variables: &Variables, log: &Log) -> Result<()> {
    log.observer.note(&format!("{}: running `{key}`", cell.id));
    let mut variables = variables.clone();
    let _refusals = refuse_managers(&mut variables)?;
    let witness = Witness::new(cell, &mut variables)?;
    let shell = Process::shell(command).envs(variables.changed()).current_dir(&cell.commands.folder);
    let name = key.to_uppercase().replace('-', "_");
    shell.run(log).map_err(|error| {
        error.context(format!("cibuildwheel's `{key}` failed")).hint(format!(
            "it runs on this machine, and in no container: to replace it here, set CIBW_{name}"
        ))
    })?;
    witness.check(&format!("cibuildwheel's `{key}`"))
}
