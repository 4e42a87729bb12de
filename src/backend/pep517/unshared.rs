//! On Windows there is no launcher, so each cell compiles everything.

use std::path::PathBuf;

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
) -> Result<(PathBuf, Built)> {
    if !cell.history.is_later {
        cell.log
            .observer
            .note("on Windows, the project's own backend compiles everything for each interpreter");
    }
    permits.resize(cell.services.jobs.limit());
    let wheel = build(&variables);
    permits.resize(1);
    Ok((wheel?, Built::default()))
}

/// With no record of the compiles, there is nothing to hold the wheel against.
pub fn check_wheel(_: &CellBuild, _: &Built) {}
