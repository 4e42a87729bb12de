//! cargo's command lines and environment.

use std::ffi::OsString;
use std::path::PathBuf;

use super::options::Options;
use crate::backend::CellBuild;
use crate::error::Result;
use crate::outside::Prefix;
use crate::platform::Os;
use crate::system::files::{children, empty_folder, name_of};
use crate::system::process::Process;
use crate::tree::Tree;

/// Build scripts watch PATH, so it must be the same for every interpreter. This folder is on it in place of the
/// build environment.
fn programs(tree: &Tree) -> PathBuf {
    tree.slot().join("programs")
}

/// Copies the programs of the build requirements. Python itself runs only from its own folder.
pub fn copy_programs(cell: &CellBuild) -> Result<()> {
    empty_folder(&programs(cell.tree))?;
    for program in children(&cell.env.venv.bin).into_iter().filter(|path| path.is_file()) {
        let name = name_of(&program);
        if !["python", "pypy", "activate", "deactivate", "pydoc"].iter().any(|start| name.starts_with(start))
        {
            fs_err::copy(&program, programs(cell.tree).join(&*name))?;
        }
    }
    Ok(())
}

/// The cell's PATH, with the copied programs in place of the build environment's folder.
fn steady_path(cell: &CellBuild) -> Option<OsString> {
    let mut copies = programs(cell.tree);
    // While the folder is empty, a side lane can have the PATH that its copy of the crates was built with.
    if let Some(own_tree) = &cell.tree.beside
        && children(&copies).is_empty()
    {
        copies = programs(&Tree { root: own_tree.clone(), ..cell.tree.clone() });
    }
    let path = cell.env.variables.path("PATH")?;
    let steady = |folder: PathBuf| if folder == cell.env.venv.bin { copies.clone() } else { folder };
    std::env::join_paths(std::env::split_paths(&path).map(steady)).ok()
}

/// A subcommand, with all that decides which crates take part.
pub fn cargo(subcommand: &str, options: &Options, cell: &CellBuild) -> Process {
    let variables = cell.env.variables.changed().into_iter().filter(|(name, _)| name != "VIRTUAL_ENV");
    let mut cargo = Process::new("cargo").envs(variables).current_dir(cell.source);
    if let Some(path) = steady_path(cell) {
        cargo = cargo.env("PATH", path);
    }
    for (name, value) in &options.variables {
        cargo = match value {
            Some(value) => cargo.env(name, value),
            None => cargo.env_remove(name),
        };
    }
    cargo
        .args([subcommand, "--color", "never", "--manifest-path"])
        .arg(&options.manifest)
        .args(["--no-default-features", "--features", &options.features.join(",")])
        .args(options.rust.target.iter().flat_map(|target| ["--target", target]))
        .args(options.locked.then_some("--locked"))
        .args((options.offline || cell.services.offline).then_some("--offline"))
        .envs(["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|name| (name, cell.tree.build())))
        .env("CARGO_TERM_PROGRESS_WHEN", "never")
}

/// The command that compiles the crate.
pub fn build(options: &Options, cell: &CellBuild) -> Result<Process> {
    let debug_settings: &[&str] = if options.debug_info { &["debug=true", "strip=false"] } else { &[] };
    let in_profile =
        |setting: &&str| ["--config".to_owned(), format!("profile.{}.{setting}", options.profile)];
    let target: &[&str] = match &options.placement.program {
        Some(name) => &["--bin", name],
        None => &["--lib", "--crate-type", options.crate_types],
    };
    let mut cargo = cargo("rustc", options, cell)
        .args(target)
        .args(["--profile", &options.profile])
        .args(["--verbose", "--message-format", "json-render-diagnostics"])
        // Build scripts see this number. cargo itself goes by our jobserver.
        .env("CARGO_BUILD_JOBS", (cell.services.jobs.limit() / cell.position.lanes).max(1).to_string())
        .args(debug_settings.iter().flat_map(in_profile))
        .env("CARGO_INCREMENTAL", "0")
        .env("PYO3_PYTHON", &cell.env.venv.python);
    if let Some(binding) = &options.binding {
        cargo =
            cargo.env("PYO3_CONFIG_FILE", binding.configure(cell)?).env("PYO3_BUILD_EXTENSION_MODULE", "1");
    }
    if let Some(target) = &options.rust.target
        && let Some(cross) = &cell.flavour.cross
    {
        let target = target.replace('-', "_");
        let linker = format!("CARGO_TARGET_{}_LINKER", target.to_uppercase());
        let ours =
            [(linker, &cross.c), (format!("CC_{target}"), &cross.c), (format!("CXX_{target}"), &cross.cxx)];
        for (name, compiler) in ours {
            if let Some(compiler) = compiler
                && cell.env.variables.get(&name).is_none()
            {
                cargo = cargo.env(&name, compiler);
            }
        }
    }

    let mut flags = Vec::new();
    for folder in cell.env.prefixes.iter().flat_map(Prefix::library_folders) {
        flags.push(format!("-Lnative={}", folder.display()));
    }
    if cell.flavour.has_debug_symbols && cell.flavour.platform.os == Os::Linux {
        flags.push("-Clink-arg=-Wl,--build-id".to_owned());
    }
    if options.strip {
        flags.push("-Cstrip=symbols".to_owned());
    }
    if cell.flavour.platform.os == Os::Macos && options.placement.program.is_none() {
        let file = options.placement.library.rsplit('/').next().unwrap_or_default();
        flags.push(format!("-Clink-arg=-Wl,-install_name,@rpath/{file}"));
        // A dependency that is also a cdylib is linked too, and lacks Python's symbols just the same.
        if options.binding.is_some() {
            cargo = options.rust.for_all_crates(
                cargo,
                "-Clink-arg=-Wl,-undefined,dynamic_lookup",
                cell.env.variables,
            );
        }
    }
    Ok(cargo.arg("--").args(flags))
}
