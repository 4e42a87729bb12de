//! Runs the recipe's `prepare` commands.

use std::iter::zip;

use super::lane::Lane;
use crate::error::Result;
use crate::event::Observer;
use crate::project::Project;
use crate::python::{BuildEnvironment, Slot};
use crate::system::process::{Log, Process};
use crate::uv::Uv;

/// They run in the build environment of the lane's first cell.
pub fn run(project: &Project, lane: &Lane, uv: &Uv, observer: &dyn Observer) -> Result<()> {
    let (cell, tree) = (lane.first, &lane.first.flavour.tree);
    lane.clear_for(cell)?;
    let (log, folder) = (Log::create(&tree.log("prepare"), observer)?, tree.environment(&cell.python()));
    let prepared =
        BuildEnvironment::prepare(uv, &cell.interpreter, &folder, &cell.build.requirements.packages, &log)?;
    let environment = Slot::new(&tree.slot()).switch_to(&cell.interpreter, &prepared)?;
    let variables = lane.variables(cell, Some(&environment));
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
    Ok(())
}
