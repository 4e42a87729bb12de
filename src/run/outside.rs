//! Readies the libraries from outside the project: conda-forge's before anything compiles, and the third parties
//! before each build.

use std::path::PathBuf;

use super::task::Task;
use crate::backend::{CellBuild, Obtained};
use crate::error::Result;
use crate::manylinux;
use crate::outside::Prefix;
use crate::plan::{Plan, Selection};
use crate::stage::generate_before_build;
use crate::system::files;
use crate::system::jobs::Permits;
use crate::system::process::Log;
use crate::toolchain::Tools;

/// Fetches each platform's packages, once its compilers are there. A platform that lacks one is given up.
pub fn fetch(plan: &mut Plan, selection: &Selection, tools: &Tools, offline: bool, log: &Log) -> Result<()> {
    let mut wanted = Vec::new();
    for cell in &plan.cells {
        if let Some(packages) = &cell.outside.packages
            && wanted.iter().all(|(known, _)| known != packages)
        {
            wanted.push((packages.clone(), cell.flavour.clone()));
        }
    }
    for (packages, flavour) in wanted {
        if plan.cells_of(&flavour).next().is_none() {
            continue;
        }
        let adapt = |prefix: &Prefix| {
            let Some(toolchain) = &flavour.manylinux else { return Ok(()) };
            // A project that compiles nothing has not fetched it.
            manylinux::obtain(toolchain, tools, offline, &selection.cache_dir, &selection.variables, log)?;
            manylinux::supplement(toolchain, &prefix.root.join("lib"), tools)
        };
        if let Some(lack) = packages.obtain(tools, offline, &selection.variables, log, adapt)? {
            plan.give_up(&flavour.platform, lack)?;
        }
    }
    Ok(())
}

/// Obtains a cell's libraries. If its tree was built with others, it starts over from the `prepared` files. No command
/// line need name the libraries, so a backend could otherwise keep what holds the old ones.
pub fn obtain(
    task: &Task,
    build: &CellBuild,
    prepared: &[PathBuf],
    permits: &mut Permits,
) -> Result<Obtained> {
    let obtained = task.cell.outside.obtain(build, permits)?;
    let tree = build.tree;
    let record = tree.state("outside-libraries");
    let digest = obtained.digest();
    if files::load::<String>(&record).is_some_and(|earlier| earlier != digest) {
        task.lane.start_over(prepared.to_vec())?;
        generate_before_build(&task.cell.wheel.layout.generate, build.source, &tree.build(), &task.values)?;
    }
    files::save(&record, &digest)?;
    Ok(obtained)
}
