//! Gets a project's metadata: from `[project]` where that says it all, else from the project's own backend.

use std::path::{Path, PathBuf};

use super::lane::Lane;
use crate::backend::build_system;
use crate::contents::Contents;
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::plan::{Plan, written_metadata};
use crate::project::{Copy, CopyRules, Project};
use crate::python::{BuildSystem, prepare_metadata};
use crate::stage::Layout;
use crate::system::files::remove_folder;
use crate::system::limits::TEXT_FILE;
use crate::system::process::{Log, check_interrupt};
use crate::uv::Uv;
use crate::wheel::Metadata;

/// What is known of the project once `prepare` has run.
#[derive(serde::Serialize)]
pub struct Description {
    pub metadata: Metadata,
    /// The packages to look for when the project lists none.
    pub package_names: Vec<String>,
}

impl Description {
    fn of(metadata: Metadata) -> Self {
        Self { package_names: vec![metadata.name().to_owned()], metadata }
    }

    /// Refuses a wheel that lacks a package which setup.py declares, unless the recipe has taken the choice over.
    pub fn check_shipped(&self, contents: &Contents, layout: &Layout) -> Result<()> {
        let is_shipped = |name: &&String| {
            let is_code =
                |rest: &str| rest.starts_with('.') || rest.starts_with('/') && rest.ends_with(".py");
            contents.iter().any(|(path, _)| path.strip_prefix(name.as_str()).is_some_and(is_code))
        };
        match self.package_names.iter().skip(1).find(|name| layout.packages.is_none() && !is_shipped(name)) {
            Some(name) => Err(Error::step(format!(
                "setup.py declares `{name}`, whose Python files were not found"
            ))
            .hint(
                "list the folders of the packages in the recipe's `wheel.packages`, or pass --backend pep517",
            )),
            None => Ok(()),
        }
    }

    /// `lane` is that of the first cell whose builder does not make the wheel.
    pub fn new(
        project: &Project,
        plan: &Plan,
        lane: &Lane,
        uv: &Uv,
        observer: &dyn Observer,
    ) -> Result<Self> {
        if let Some(metadata) = written_metadata(project, Some(lane.first))? {
            return Ok(Self::of(metadata));
        }
        let setup = TEXT_FILE.read_lossy(&project.source.join("setup.py"))?.replace(' ', "");
        let dist_info = ask(build_system(project), &project.source, plan, lane, uv, observer)?;
        let mut description = Self::of(Metadata::from_dist_info(&dist_info, &project.source)?);
        // setuptools says which packages it would ship.
        let top_level = TEXT_FILE.read_lossy(&dist_info.join("top_level.txt"))?;
        description.package_names.extend(top_level.split_whitespace().map(str::to_owned));
        let unread =
            ["scripts=", "data_files=", "cmake_args="].into_iter().find(|keyword| setup.contains(keyword));
        if let Some(keyword) = unread.filter(|_| project.file.recipe.stage.get().is_none()) {
            let warning = Error::input(format!(
                "setup.py's `{keyword}` has no effect, since only its metadata is read"
            ));
            observer.warn(&warning.hint("say the same with the recipe's `stage` or `build.define`"));
        }
        Ok(description)
    }
}

/// The `Requires-Python` of a project whose own backend makes the wheels, if that tells it without a build.
pub fn requires_python(
    project: &Project,
    plan: &Plan,
    lane: &Lane,
    copying: &CopyRules,
    uv: &Uv,
    observer: &dyn Observer,
) -> Result<Option<String>> {
    let top = lane.first.flavour.tree.root.join("metadata/source");
    remove_folder(&top)?;
    let copy = Copy::make(&project.source, &top, copying)?.project;
    let system =
        BuildSystem { requires: lane.first.build.requirements.packages.clone(), ..build_system(project) };
    // If the backend is at fault, the build will show it.
    let metadata =
        ask(system, &copy, plan, lane, uv, observer).and_then(|it| Metadata::from_dist_info(&it, &copy));
    check_interrupt().map(|()| Some(metadata.ok()?.requires_python()?.to_owned()))
}

/// Returns a dist-info folder.
fn ask(
    system: BuildSystem,
    source: &Path,
    plan: &Plan,
    lane: &Lane,
    uv: &Uv,
    observer: &dyn Observer,
) -> Result<PathBuf> {
    let (interpreter, tree) = (plan.newest_interpreter(), &lane.first.flavour.tree);
    observer.note("asking the project's backend for its metadata");
    let (log, variables) =
        (Log::create(&tree.log("metadata"), observer)?, lane.variables(lane.first, None).changed());
    let uv = &lane.first.uv_for_build(uv);
    prepare_metadata(uv, interpreter, &system, source, &tree.root.join("metadata"), &variables, &log)
}
