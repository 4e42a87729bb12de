//! `Cell → Built`: has the backend build a cell in its tree.

use std::path::{Path, PathBuf};

use super::outside;
use super::task::Task;
use crate::backend::{
    Built, CargoObserver, CellBuild, CommandEnv, Flavour, History, OwnCode, Services, WheelFacts, Writes,
    rustc_wrapper,
};
use crate::error::Result;
use crate::event::Step;
use crate::fingerprint::{Changes, Snapshot};
use crate::manylinux::Manylinux;
use crate::plan::Cell;
use crate::platform::Os;
use crate::python::{BuildEnvironment, Environment, Slot};
use crate::system::jobs::Permits;
use crate::system::process::Log;
use crate::system::temporary::TemporaryFolder;
use crate::toolchain;
use crate::uv::Uv;

/// The services of a build.
pub struct BuildStep<'a> {
    pub source: &'a Path,
    pub services: &'a Services<'a>,
    pub uv: &'a Uv,
    pub cargo: CargoObserver,
}

/// The project around one build.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub project: &'a Snapshot,
    /// What has changed since the tree's last build.
    pub changes: &'a Changes,
    pub own_code: &'a OwnCode,
    /// The files that `prepare` has put in the tree.
    pub prepared: &'a [PathBuf],
}

/// A cell's build requirements, installed.
pub enum Installed {
    ForSlot(BuildEnvironment),
    /// For a build that uses no slot. The packages may be gigabytes, and the launcher gives them a fixed name instead.
    InPlace(Environment),
}

impl Installed {
    pub fn new(uv: &Uv, cell: &Cell, cache_dir: &Path, log: &Log) -> Result<Self> {
        let folder = cell.flavour.tree.environment(&cell.python());
        let interpreter = &cell.interpreter;
        let uv = &cell.uv_for_build(uv);
        let environment =
            cell.flavour.environment(uv, interpreter, &BuildEnvironment::folder_in(&folder), log)?;
        environment.share_bytecode(cache_dir)?;
        environment.install(uv, &cell.build.requirements.packages, log)?;
        if cell.build.uses_slot() {
            BuildEnvironment::prepare(uv, interpreter, &folder, environment, log).map(Self::ForSlot)
        } else {
            Ok(Self::InPlace(environment))
        }
    }

    /// The result is good until the next cell of the tree is entered.
    pub fn enter(&self, cell: &Cell) -> Result<Environment> {
        match self {
            Self::ForSlot(prepared) => {
                Slot::new(&cell.flavour.tree.slot()).switch_to(&cell.interpreter, prepared)
            }
            Self::InPlace(environment) => Ok(environment.clone()),
        }
    }
}

impl BuildStep<'_> {
    /// Installs the build requirements. This can run while another cell has the tree.
    pub fn environment(&self, task: &Task) -> Result<Installed> {
        task.step(Step::Environment, || {
            Installed::new(self.uv, task.cell, self.services.cache_dir, &task.log)
        })
    }

    /// A cell that compiles has entered its `environment`.
    pub fn run(
        &self,
        task: &Task,
        environment: Option<&Environment>,
        surroundings: Surroundings,
        permits: &mut Permits,
    ) -> Result<Built> {
        let Surroundings { project, changes, own_code, prepared } = surroundings;
        let Task { cell, lane, values, log, .. } = task;
        let Some((builder, environment)) = cell.build.builder.as_ref().zip(environment) else {
            changes.mark_caught_up()?;
            return Ok(Built {
                library_folders: library_folders(cell, &Built::default()),
                ..Built::default()
            });
        };
        let temporary = TemporaryFolder::new()?;
        let mut variables = lane.variables(cell, Some(environment));
        // Any backend may come to run cargo.
        if let Some(wrapper) = rustc_wrapper(self.source, &variables) {
            toolchain::sccache::start_server(&wrapper, &variables);
        }
        variables.extend(temporary.variables());
        let mut layouts = vec![&cell.wheel.layout];
        if task.sdk.is_some() {
            layouts.push(&cell.sdk);
        }
        let uv = cell.uv_for_build(self.uv);
        let build = CellBuild {
            id: &cell.id,
            position: task.position,
            source: self.source,
            flavour: &cell.flavour,
            tree: &cell.flavour.tree,
            interpreter: &cell.interpreter,
            env: CommandEnv {
                venv: environment,
                uv: &uv,
                variables: &variables,
                temporary: temporary.path(),
                gpu: &lane.gpu,
                prefixes: &[],
            },
            wheel: WheelFacts { values, layouts: &layouts },
            policy: &cell.guard,
            history: History { intent: &cell.intent.key, project, changes, is_later: false },
            services: self.services,
            log,
            writes: Writes { outside: &task.writes_outside, own_code, cargo: &self.cargo },
        };
        let libraries = outside::obtain(task, &build, prepared, permits)?;
        let env = CommandEnv { variables: &libraries.variables, prefixes: &libraries.prefixes, ..build.env };
        // New libraries may have made the tree start over.
        let history = History { is_later: lane.enter(), ..build.history };
        let mut built = builder.build(&CellBuild { env, history, ..build }, permits)?;
        libraries.add_to(&mut built);
        if let Some(emulation) = &cell.flavour.emulation {
            emulation.check_read(built.inputs.files.keys())?;
        }
        built.library_folders = library_folders(cell, &built);
        built.cargo_folders = self.cargo.profile_folders();
        Ok(Built { site: Some(environment.site().to_owned()), ..built })
    }
}

/// Where the libraries are that a build has linked: for Windows or a cross build, the compilers' own first.
fn library_folders(cell: &Cell, built: &Built) -> Vec<PathBuf> {
    let Flavour { platform, cross, manylinux, .. } = &*cell.flavour;
    if cross.is_none() && platform.os != Os::Windows {
        let own = manylinux.iter().flat_map(Manylinux::library_folder);
        return built.library_folders.iter().cloned().chain(own).collect();
    }
    let chosen = built.summary.compilers.values().map(|compiler| &compiler.path);
    let compilers = chosen.chain(cross.iter().flat_map(|cross| cross.c.iter().chain(&cross.cxx)));
    let redistributables =
        cell.build.variables.iter().find(|(name, _)| name.eq_ignore_ascii_case("VCToolsRedistDir"));
    let redistributables = redistributables.map(|(_, folder)| Path::new(folder));
    let mut folders = toolchain::runtime_folders(platform, compilers.map(PathBuf::as_path), redistributables);
    folders.extend(built.library_folders.iter().cloned());
    // Without Visual Studio, conda's Python is the one source of the C++ runtime that MSVC-built DLLs import.
    if platform.os == Os::Windows {
        folders.push(cell.interpreter.prefix.clone());
    }
    folders
}
