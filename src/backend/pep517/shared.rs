//! Runs a backend with the launcher in front of its compilers.

use std::path::PathBuf;

use walkdir::WalkDir;

use super::ledger::Ledger;
use super::nvcc;
use super::plan::Options;
use super::workspace::Workspace;
use crate::backend::sharing::{Session, Setup};
use crate::backend::{Built, CellBuild};
use crate::binary;
use crate::error::{Error, Result, first_few};
use crate::guard::check_one_python;
use crate::launcher::{Places, Shims};
use crate::system::files::{empty_folder, real};
use crate::system::jobs::Permits;
use crate::system::variables::Variables;

/// Runs `build`, whose compiles take their own jobs. It returns the path of a wheel.
pub fn run(
    options: &Options,
    cell: &CellBuild,
    workspace: &Workspace,
    mut variables: Variables,
    permits: &mut Permits,
    build: impl FnOnce(&Variables) -> Result<PathBuf>,
) -> Result<(PathBuf, Built)> {
    let (home, gpu) = (cell.tree.root.join("compilers"), cell.flavour.gpu.as_ref());
    let setup = Setup {
        places: places(cell, workspace)?,
        architectures: gpu.map(nvcc::architectures).unwrap_or_default(),
        has_pythons_options: true,
        wrapper_inputs: String::new(),
        keeps_objects: false,
        stops_at_failure: false,
        original: Box::new(|file| workspace.copy.original(file)),
    };
    let session = Session::new(cell, setup)?;
    empty_folder(&home)?;
    let (on_path, socket) = (home.join("launchers"), session.server.socket());
    let shims = Shims::install(&on_path, &socket, options.launcher.as_deref(), &mut variables)?;
    nvcc::install(&shims, &home, &on_path, gpu, &mut variables)?;

    let ledger = Ledger::new(cell, workspace, session.known_sources());
    let wheel = session.serve(permits, Some(&ledger), || build(&variables))??;
    let mut built = ledger.close();
    check_one_python(cell.interpreter, cell.tree, &built.commands)?;
    let lasting =
        built.summary.compilers.clone().into_iter().filter(|(_, it)| !it.path.starts_with(&cell.tree.root));
    cell.check_configured(&lasting.collect(), |_| true)?;
    built.ran = session.finish(&Vec::from_iter(&built.stored))?;
    Ok((wheel, built))
}

/// An object names the user's own sources, so that a debugger finds them, and no folder of the tree.
fn places(cell: &CellBuild, workspace: &Workspace) -> Result<Places> {
    let (copy, site) = (&workspace.copy, cell.environment.site());
    let renamed = vec![
        (cell.tree.root.clone(), "/whlfactory".into()),
        (cell.tree.environment(&cell.interpreter.name()), "/whlfactory/environment".into()),
        (real(site)?, "/whlfactory/site-packages".into()),
        (copy.top.clone(), copy.original_top.clone()),
    ];
    // Mapped to the root, a path would start with two slashes.
    let renamed = renamed.into_iter().filter(|(_, new)| new.parent().is_some());
    let renamed = renamed.chain([(copy.project.clone(), cell.source.to_owned())]).collect();
    Ok(Places { renamed, temporary: workspace.temporary.clone() })
}

/// Warns if the wheel is not what the compiles that were seen would give.
pub fn check_wheel(cell: &CellBuild, built: &Built) {
    let root = cell.installed().join("wheel");
    let files =
        WalkDir::new(&root).sort_by_file_name().into_iter().flatten().map(walkdir::DirEntry::into_path);
    let binaries = Vec::from_iter(files.filter(|it| binary::Library::read(it).is_ok_and(|it| it.is_some())));
    let is_module = |file: &&PathBuf| binary::modules(file).is_ok_and(|it| !it.is_empty());
    let modules = Vec::from_iter(binaries.iter().filter(is_module).flat_map(|it| it.strip_prefix(&root)));
    let warn = |warning: Error| cell.log.observer.warn(&warning);
    if built.commands.is_empty() && !modules.is_empty() {
        warn(
            Error::step("the wheel has native code that no compile of this build made")
                .detail(first_few(modules.iter().map(|module| module.display())))
                .hint(
                    "if setup.py downloads a published wheel, set its *_FORCE_BUILD variable in `build.env`; \
                if it names a compiler by its path, name that in CC",
                ),
        );
    } else if cell.flavour.gpu.is_some() && !binaries.iter().any(|file| binary::has_gpu_code(file)) {
        warn(
            Error::step(format!(
                "the flavour {} has a `gpu`, but its build compiled no GPU code",
                cell.flavour.name
            ))
            .hint("many projects look for a device: set their switch, such as FORCE_CUDA: 1, in `build.env`"),
        );
    }
}
