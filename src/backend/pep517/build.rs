//! Has the project's own backend build one cell's wheel.

use regex::regex;

use super::plan::Options;
use super::workspace::Workspace;
use super::{gpu, sharing, unpack};
use crate::backend::interface::{Builder, SideLanes};
use crate::backend::{Built, CellBuild};
use crate::error::{Error, Kind, Result};
use crate::event::Step;
use crate::fingerprint::{Reading, now};
use crate::python::Hooks;
use crate::system::jobs::Permits;
use crate::system::variables::Variables;

impl Builder for Options {
    fn side_lanes(&self) -> SideLanes {
        if self.may_cover_others { SideLanes::None } else { SideLanes::Empty }
    }

    fn build(&self, cell: &CellBuild, permits: &mut Permits) -> Result<Built> {
        // Nothing of an earlier build is kept but stored objects, and those go by their content.
        cell.history.changes.mark_caught_up()?;
        cell.check_configured(&Default::default(), |_| true)?;
        let mut built = None;
        cell.retrying(|| self.attempt(cell, permits).map(|outcome| built = Some(outcome)))?;
        Ok(built.expect("the last attempt succeeded"))
    }
}

impl Options {
    fn attempt(&self, cell: &CellBuild, permits: &mut Permits) -> Result<Built> {
        let started = now();
        let (workspace, variables) = cell.step(Step::Configure, || {
            let workspace = Workspace::create(cell)?;
            let variables = variables(cell, &workspace);
            let more =
                self.hooks(cell, &workspace, &variables).requires().map_err(|error| failed(cell, error))?;
            cell.environment.install(cell.uv, &more, cell.log).map(|()| (workspace, variables))
        })?;
        cell.step(Step::Build, || {
            let (wheel, mut built) = sharing::run(self, cell, &workspace, variables, permits, |variables| {
                self.hooks(cell, &workspace, variables).build_wheel().map_err(|error| failed(cell, error))
            })?;
            built.wheel = Some(unpack::unpack(&wheel, cell)?);
            sharing::check_wheel(cell, &built);
            for path in &workspace.copy.taken_from_outside {
                match path.is_dir() {
                    true => built.inputs.add_listing(path),
                    false => built.inputs.add_file(path, Reading::Never),
                }
            }
            built.inputs.distrust_since(started, |path| !path.starts_with(cell.source));
            Ok(built)
        })
    }

    fn hooks<'a>(
        &'a self,
        cell: &'a CellBuild,
        workspace: &'a Workspace,
        variables: &Variables,
    ) -> Hooks<'a> {
        Hooks {
            system: &self.system,
            config_settings: &self.config_settings,
            environment: cell.environment,
            source: &workspace.copy.project,
            answers: &workspace.root,
            variables: variables.changed(),
            log: cell.log,
        }
    }
}

fn variables(cell: &CellBuild, workspace: &Workspace) -> Variables {
    let mut variables = cell.variables.clone();
    let jobs = cell.services.jobs.limit();
    variables.extend(["MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"].map(|name| (name, jobs.to_string())));
    // rustc does not go through the launcher.
    variables.extend([("CARGO_BUILD_JOBS", (jobs / cell.lanes).max(1).to_string())]);
    variables.extend([(if cfg!(windows) { "TMP" } else { "TMPDIR" }, &workspace.temporary)]);
    // The tree may be inside a repository that the project is no part of.
    variables.extend([("GIT_CEILING_DIRECTORIES", &workspace.root)]);
    cell.flavour.gpu.iter().for_each(|gpu| gpu::offer(gpu, &mut variables));
    variables
}

fn failed(cell: &CellBuild, error: Error) -> Error {
    if error.kind != Kind::Step {
        return error;
    }
    let pattern = regex!(r"ModuleNotFoundError: No module named '(\w+)");
    let missing = error.details.iter().find_map(|line| Some(pattern.captures(line)?[1].to_owned()));
    let error = cell.failed(error, Vec::new());
    match missing {
        Some(module) => error.hint(format!(
            "if the project does not declare {module}, add it to a recipe's `build.requires`; `source` may name an sdist"
        )),
        None => error,
    }
}
