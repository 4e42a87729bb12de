//! Gets a project's metadata: from `[project]` where that says it all, else from the project's own backend.

use super::lane::Lane;
use crate::contents::Contents;
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::plan::{Plan, written_metadata};
use crate::project::Project;
use crate::python::{BuildSystem, Implementation, prepare_metadata};
use crate::stage::Layout;
use crate::system::limits::TEXT_FILE;
use crate::system::process::Log;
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
            Some(name) => {
                Err(Error::step(format!("setup.py declares `{name}`, whose Python files were not found"))
                    .hint("list the folders of the packages in the recipe's `wheel.packages`"))
            }
            None => Ok(()),
        }
    }

    /// `lane` is the first flavour's.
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
        // Backends drop old interpreters sooner than projects do.
        let interpreters = plan.outline.interpreters.found.iter();
        let newest = interpreters
            .max_by_key(|it| (it.implementation == Implementation::CPython, !it.free_threaded, &it.version));
        let (interpreter, tree) = (newest.unwrap_or(&lane.first.interpreter), &lane.first.flavour.tree);
        observer.note("asking the project's backend for its metadata");
        let (log, scratch) = (&Log::create(&tree.log("metadata"), observer)?, &tree.root.join("metadata"));
        let variables = &lane.variables(lane.first, None).changed();

        let setup = TEXT_FILE.read_lossy(&project.source.join("setup.py"))?.replace(' ', "");
        let written = &project.pyproject.build_system;
        let (requires, backend_path) = (written.requires.clone(), written.backend_path.clone());
        let system = BuildSystem { requires, backend: written.build_backend.clone(), backend_path };
        let dist_info = prepare_metadata(uv, interpreter, &system, &project.source, scratch, variables, log)?;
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
