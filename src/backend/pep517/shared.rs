//! Runs a backend with the launcher in front of its compilers.

use std::path::PathBuf;

use super::ledger::Ledger;
use super::nvcc;
use super::outcome::Outcome;
use super::plan::Options;
use super::workspace::Workspace;
use crate::backend::cargo::rustc_wrapper;
use crate::backend::sharing::{Session, Setup};
use crate::backend::{CellBuild, abi3};
use crate::error::Result;
use crate::guard::check_one_python;
use crate::launcher::{PROJECT, Places, Shims, is_cache};
use crate::system::files::{empty_folder, real};
use crate::system::jobs::Permits;
use crate::system::variables::Variables;
use crate::toolchain::sccache;

/// Runs `build`, whose compiles take their own jobs. It returns the path of a wheel.
pub fn run(
    options: &Options,
    cell: &CellBuild,
    workspace: &Workspace,
    mut variables: Variables,
    permits: &mut Permits,
    build: impl FnOnce(&Variables) -> Result<PathBuf>,
) -> Result<Outcome> {
    let home = cell.tree.work.join("compilers");
    let gpu = cell.flavour.gpu.as_ref();
    let setup = Setup {
        places: places(options, cell, workspace)?,
        architectures: gpu.map(nvcc::architectures).unwrap_or_default(),
        has_pythons_options: true,
        wrapper_inputs: String::new(),
        limited_api: options.forced_abi.map(abi3::definition),
        keeps_objects: false,
        stops_at_failure: false,
        original: Box::new(|file| workspace.copy.original(file)),
    };
    if let Some(launcher) = &options.launcher {
        sccache::start_server(launcher, &variables);
    }
    let session = Session::new(cell, setup)?;
    empty_folder(&home)?;
    let on_path = home.join("launchers");
    let socket = session.server.socket();
    let shims = Shims::install(&on_path, &socket, options.launcher.as_deref(), &mut variables)?;
    nvcc::install(&shims, &home, &on_path, gpu, &mut variables)?;
    // Ours would replace the user's.
    if rustc_wrapper(&workspace.copy.project, &variables).is_none() {
        variables.extend([("RUSTC_WRAPPER", shims.general())]);
        // Its files would be of no use to a new target folder, and would keep the project's crates from being shared.
        variables.extend([("CARGO_INCREMENTAL", "0")]);
    }

    let ledger = Ledger::new(cell, workspace, session.known_sources());
    let wheel = session.serve(permits, Some(&ledger), || build(&variables))??;
    let mut outcome = ledger.close(wheel);
    let built = &mut outcome.built;
    check_one_python(cell.interpreter, cell.tree, &built.commands)?;
    let mut lasting = built.summary.compilers.clone();
    lasting.retain(|_, compiler| !cell.tree.holds(&compiler.path));
    cell.check_configured(&lasting, |_| true)?;
    built.ran = session.finish(&Vec::from_iter(&built.stored))?;
    Ok(outcome)
}

/// An object names no folder of the tree. It names the user's own sources, so that a debugger finds them, unless it is
/// for a cache, which a checkout at another path may use.
fn places(options: &Options, cell: &CellBuild, workspace: &Workspace) -> Result<Places> {
    let copy = workspace.copy;
    let is_for_cache = options.launcher.as_deref().is_some_and(is_cache);
    let named_source = if is_for_cache { PROJECT.into() } else { options.named_source.clone() };
    let renamed = vec![
        (cell.tree.root.clone(), "/whlfactory".into()),
        (cell.tree.work.clone(), "/whlfactory".into()),
        (cell.env.temporary.to_owned(), "/whlfactory/tmp".into()),
        (cell.tree.environment(&cell.interpreter.name()), "/whlfactory/environment".into()),
        (real(cell.env.venv.site())?, "/whlfactory/site-packages".into()),
        (copy.top.clone(), copy.original_top.clone()),
    ];
    // Mapped to the root, a path would start with two slashes.
    let renamed = renamed.into_iter().filter(|(old, new)| new.parent().is_some() && *old != copy.project);
    let renamed = renamed.chain([(copy.project.clone(), named_source)]).collect();
    Ok(Places { renamed, temporary: cell.env.temporary.to_owned() })
}
