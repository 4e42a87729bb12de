//! Has the project's own backend build one cell's wheel.

use std::collections::BTreeSet;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::mpsc::channel;

use regex::regex;

use super::build_folders::BuildFolders;
use super::cause::Listener;
use super::genuine::Evidence;
use super::outcome::Outcome;
use super::plan::Options;
use super::workspace::{self, Workspace};
use super::{gpu, sharing, unpack};
use crate::backend::cargo::Binding;
use crate::backend::interface::{Builder, SideLanes};
use crate::backend::{Built, CellBuild, abi3};
use crate::error::{Error, Kind, Result};
use crate::event::Step;
use crate::fingerprint::{Reading, now};
use crate::project::Copy;
use crate::project::recipe::Shortfall;
use crate::python::{Hooks, Next};
use crate::system::cancel::Cancellation;
use crate::system::files::{name_of, remove_folder};
use crate::system::jobs::Permits;
use crate::system::variables::Variables;
use crate::system::walk::Walk;

impl Builder for Options {
    fn side_lanes(&self) -> SideLanes {
        if self.may_cover_others { SideLanes::EmptyAfterPlainWheel } else { SideLanes::Empty }
    }

    fn build(&self, cell: &CellBuild, permits: &mut Permits) -> Result<Built> {
        // Nothing of an earlier build is kept but stored objects, and those go by their content.
        cell.history.changes.mark_caught_up()?;
        cell.check_configured(&Default::default(), |_| true)?;
        let mut built = None;
        cell.retrying(|| {
            built = Some(self.attempt(cell, permits)?);
            Ok(())
        })?;
        Ok(built.expect("the last attempt succeeded"))
    }
}

impl Options {
    fn attempt(&self, cell: &CellBuild, permits: &mut Permits) -> Result<Built> {
        let started = now();
        let keeps_modules = self.accepted.contains(&Shortfall::PrebuiltModule);
        let mut listener = Listener::new(cell.log.observer);
        let (copy, outcome) = workspace::build_in(cell, keeps_modules, |workspace| {
            listener = Listener::new(cell.log.observer);
            self.run_backend(cell, workspace, &listener, permits)
        })?;
        let Outcome { wheel, mut built, observed, warning } = outcome;
        if let Some(warning) = warning {
            cell.log.observer.warn(&warning);
        }

        // An earlier attempt may have got as far as this.
        remove_folder(&cell.installed())?;
        built.wheel = Some(unpack::unpack(&wheel, cell)?);
        let answers = workspace::answers(cell);
        let evidence = Evidence::gather(cell, &copy, &built, observed.as_ref(), &answers);
        evidence.check(&self.accepted).map_err(|error| error.details(listener.cause(&copy.top)))?;
        if self.forced_abi.is_some() {
            evidence.check_all_linked_here()?;
        }
        // The wheel's test may now fail for want of the module, and could not say why.
        if self.accepted.contains(&Shortfall::FailedExtension) && listener.has_failed_command() {
            let cause = listener.cause(&copy.top).join("\n  ");
            cell.log
                .observer
                .note(&format!("{}: the backend went on after this failure:\n  {cause}", cell.id));
        }

        built.library_folders = folders_with_new_libraries(&copy);
        for path in &copy.taken_from_outside {
            if path.is_dir() {
                built.inputs.add_listing(path);
            } else {
                built.inputs.add_file(path, Reading::Never);
            }
        }
        built.inputs.distrust_since(started, |path| !path.starts_with(cell.source));
        Ok(built)
    }

    fn run_backend(
        &self,
        cell: &CellBuild,
        workspace: &Workspace,
        listener: &Listener,
        permits: &mut Permits,
    ) -> Result<Outcome> {
        let log = cell.log.for_observer(listener)?;
        let explain = |error: Error| {
            let evidence = listener.evidence(&workspace.copy.top, &error.details);
            failed(cell, error, evidence)
        };
        let mut variables = variables(cell, workspace);
        if let Some(minor) = self.forced_abi {
            force_limited_api(cell, minor, &mut variables)?;
        }
        let mut config_settings = self.config_settings.clone();
        let build_folders = BuildFolders { copy: workspace.copy, parent: &workspace::build_folders(cell) };
        build_folders.confine_settings(&mut config_settings);
        build_folders.confine_scikit_build(&mut variables);
        build_folders.confine_cargo(&mut variables);

        // Even the question about requirements runs setup.py, which may compile.
        sharing::run(self, cell, workspace, variables, permits, |variables| {
            let hooks = Hooks {
                system: &self.system,
                config_settings: &config_settings,
                environment: cell.env.venv,
                source: &workspace.copy.project,
                answers: workspace.answers,
                variables: variables.changed(),
                log: &log,
            };
            build_wheel(cell, &hooks, &explain)
        })
    }
}

/// One process may do both steps, so the first ends when that says so.
fn build_wheel(
    cell: &CellBuild,
    hooks: &Hooks,
    explain: &(dyn Fn(Error) -> Error + Sync),
) -> Result<PathBuf> {
    let cancellation = Cancellation::current();
    let (building, has_begun) = channel();
    let configure_or_build = move || {
        cancellation.adopt();
        cell.env.venv.copy_linked_headers()?;
        let next = hooks.requires_or_wheel(|| _ = building.send(())).map_err(explain)?;
        if let Next::Install(more) = &next {
            cell.env.venv.install(cell.env.uv, more, cell.log)?;
            if !more.is_empty() {
                cell.env.venv.copy_linked_headers()?;
            }
        }
        let _ = building.send(());
        match next {
            Next::Wheel(wheel) => Ok(wheel),
            Next::Install(_) => hooks.build_wheel().map_err(explain),
        }
    };
    std::thread::scope(|scope| {
        let mut work = Some(scope.spawn(configure_or_build));
        let mut finish =
            || work.take().expect("it ends once").join().unwrap_or_else(|panic| resume_unwind(panic));
        // Work that ends with no signal has failed.
        cell.step(Step::Configure, || has_begun.recv().or_else(|_| finish().map(drop)))?;
        cell.step(Step::Build, finish)
    })
}

fn variables(cell: &CellBuild, workspace: &Workspace) -> Variables {
    let mut variables = cell.env.variables.clone();
    let jobs = cell.services.jobs.limit();
    let counts = ["MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL", "CARGO_BUILD_JOBS"];
    variables.extend(counts.map(|name| (name, jobs.to_string())));
    // A Makefile's `$(PWD)` would otherwise be the user's own folder.
    variables.extend([("PWD", &workspace.copy.project)]);
    // The cache may be inside a repository that the project is no part of.
    variables.extend([("GIT_CEILING_DIRECTORIES", workspace.root)]);
    if let Some(gpu) = &cell.flavour.gpu {
        gpu::offer(gpu, &mut variables);
    }
    variables
}

/// Tells PyO3 and MSVC. The launcher tells all other compilers.
fn force_limited_api(cell: &CellBuild, minor: u32, variables: &mut Variables) -> Result<()> {
    variables.extend([("PYO3_CONFIG_FILE", Binding { stable_abi: Some(minor) }.configure(cell)?)]);
    variables.extend([(Binding::ABI3_FEATURE, "1")]);
    if cfg!(windows) {
        // In this variable, `#` stands for the equals sign.
        let option = format!("/D{}", abi3::definition(minor).replace('=', "#"));
        let own = variables.text("CL").unwrap_or_default();
        variables.extend([("CL", format!("{own} {option}"))]);
    }
    Ok(())
}

/// A setting that names a folder of the project for its libraries cannot know that they are built in the copy.
fn folders_with_new_libraries(copy: &Copy) -> Vec<PathBuf> {
    let mut folders = BTreeSet::new();
    for file in Walk::new(&copy.top).paths() {
        let is_library = regex!(r"(?i)\.(?:so(?:\.\d+)*|dll|dylib)$").is_match(&name_of(&file));
        if is_library && !copy.original(&file).exists() {
            folders.extend(file.parent().map(PathBuf::from));
        }
    }
    folders.into_iter().collect()
}

fn failed(cell: &CellBuild, error: Error, evidence: Vec<String>) -> Error {
    if error.kind != Kind::Step {
        return error;
    }
    let pattern = regex!(r"ModuleNotFoundError: No module named '(\w+)");
    let missing = error.details.iter().find_map(|line| Some(pattern.captures(line)?[1].to_owned()));
    let error = cell.failed(error, evidence);
    match missing {
        Some(module) => error.hint(format!(
            "if the project does not declare {module}, add it to a recipe's `build.requires`; `source` may name an sdist"
        )),
        None => error,
    }
}
