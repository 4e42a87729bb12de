//! On Windows there is no launcher, so each cell compiles everything.

use std::path::PathBuf;

use super::outcome::Outcome;
use super::plan::Options;
use super::workspace::Workspace;
use crate::backend::{Built, CellBuild};
use crate::error::Result;
use crate::system::jobs::Permits;
use crate::system::variables::Variables;

/// Runs `build` with the whole budget of jobs.
pub fn run(
    _: &Options,
    cell: &CellBuild,
    _: &Workspace,
    variables: Variables,
    permits: &mut Permits,
    build: impl FnOnce(&Variables) -> Result<PathBuf>,
) -> Result<Outcome> {
    if !cell.history.is_later {
        cell.log
            .observer
            .note("on Windows, the project's own backend compiles everything for each interpreter");
    }
    permits.resize(cell.services.jobs.limit());
    let wheel = build(&variables);
    permits.resize(1);
    Ok(Outcome { wheel: wheel?, built: Built::default(), observed: None, warning: None })
}
