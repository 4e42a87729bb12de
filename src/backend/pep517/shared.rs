//! Runs a backend with the launcher in front of its compilers.

use std::collections::HashSet;
use std::path::PathBuf;

use walkdir::WalkDir;

use super::ledger::Ledger;
use super::nvcc;
use super::plan::Options;
use super::workspace::Workspace;
use crate::backend::{Built, CellBuild};
use crate::binary;
use crate::error::{Error, Result, first_few};
use crate::guard::check_one_python;
use crate::launcher::{Places, Server, Settings, Shims, Store};
use crate::system::files::{self, children, empty_folder, name_of, real};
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
    let (server, home, gpu) = (Server::bind()?, cell.tree.root.join("compilers"), cell.flavour.gpu.as_ref());
    empty_folder(&home)?;
    let on_path = home.join("launchers");
    let shims = Shims::install(&on_path, &server.socket(), options.launcher.as_deref(), &mut variables)?;
    nvcc::install(&shims, &home, &on_path, gpu, &mut variables)?;
    let architectures = gpu.map(nvcc::architectures).unwrap_or_default();
    let settings =
        Settings { store: cell.tree.root.join("objects"), places: places(cell, workspace)?, architectures };
    fs_err::create_dir_all(&settings.store)?;

    let ledger = Ledger::new(cell, workspace);
    permits.resize(0);
    let wheel = server.serve(&settings, permits.jobs(), &ledger, || build(&variables));
    permits.resize(1);
    // A backend may pass over a compile that the guard stopped, and make a wheel without it.
    let (built, keys) = ledger.close(wheel.is_ok())?;
    let wheel = wheel?;
    check_one_python(cell.interpreter, cell.tree, &built.commands)?;
    let lasting =
        built.summary.compilers.clone().into_iter().filter(|(_, it)| !it.path.starts_with(&cell.tree.root));
    cell.check_configured(&lasting.collect(), |_| true)?;
    drop_unused_objects(cell, &Store(&settings.store), &keys)?;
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

/// Keeps those that the last build of some interpreter has used.
fn drop_unused_objects(cell: &CellBuild, store: &Store, keys: &HashSet<String>) -> Result<()> {
    files::save(&cell.tree.state(&format!("objects-{}", cell.interpreter.name())), keys)?;
    let lists = children(&cell.tree.states()).into_iter().filter(|it| name_of(it).starts_with("objects-"));
    store.keep_only(&lists.filter_map(|list| files::load::<Vec<String>>(&list)).flatten().collect())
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
