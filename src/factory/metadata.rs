//! Gets a project's metadata: from `[project]` where that says it all, else from the project's own backend.

use std::ffi::OsString;
use std::path::Path;

use super::{Cell, Flavour, Project};
use crate::contents::Contents;
use crate::error::{Error, Result};
use crate::python::{BuildSystem, Interpreter, prepare_metadata};
use crate::stage::Layout;
use crate::system::limits::TEXT_FILE;
use crate::system::process::Log;
use crate::uv::Uv;
use crate::wheel::Metadata;

#[derive(serde::Serialize)]
pub struct Description {
    pub metadata: Metadata,
    /// The packages to look for when the project lists none.
    pub package_names: Vec<String>,
}

/// `None` if only the backend knows.
pub fn written(project: &Project, cell: Option<&Cell>) -> Result<Option<Metadata>> {
    let Some(table) = project.table.as_ref().filter(|_| !project.is_dynamic()) else {
        return check_askable(project).map(|()| None);
    };
    let root = if project.pyproject.project.is_some() { &project.source } else { &project.file.folder };
    let licenses = cell.and_then(|cell| cell.license_files.as_deref());
    let mut metadata = Metadata::from_project(table, root, licenses).map_err(Error::into_input)?;
    if let Some(minimum) = cell.and_then(|cell| cell.minimum_version.as_deref()) {
        metadata.follow_minimum_version(minimum)?;
    }
    Ok(Some(metadata))
}

fn check_askable(project: &Project) -> Result<()> {
    let has_setup = ["setup.py", "setup.cfg"].iter().any(|name| project.source.join(name).exists());
    if project.file.recipe.project.get().is_some() {
        Err(Error::input("the recipe has `project`, but some of the project's fields are still dynamic")
            .hint("give them all in `project`, or leave them all to the project's backend"))
    } else if project.table.is_none() && !has_setup && project.pyproject.build_system.build_backend.is_none()
    {
        Err(Error::input(format!("nothing in {} gives the project's name and version", project.source.display()))
            .hint("add [project] to pyproject.toml, or `project: {name: demo, version: \"1.0\"}` to whlfactory.yaml"))
    } else {
        Ok(())
    }
}

impl Description {
    pub fn of(metadata: Metadata) -> Self {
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

    pub fn digest(&self) -> String {
        crate::system::stamp::digest(serde_json::to_vec(self).expect("it is plain data"))
    }

    pub fn ask_backend(
        project: &Project,
        uv: &Uv,
        interpreter: &Interpreter,
        scratch: &Path,
        variables: &[(OsString, OsString)],
        log: &Log,
    ) -> Result<Self> {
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
            log.observer.warn(&warning.hint("say the same with the recipe's `stage` or `build.define`"));
        }
        Ok(description)
    }
}

impl Flavour {
    /// The metadata of this flavour's wheels.
    pub fn metadata(&self, project: &Metadata) -> Result<Metadata> {
        let mut metadata = project.clone();
        self.wheel_name.iter().try_for_each(|name| metadata.rename(name))?;
        self.label.iter().try_for_each(|label| metadata.add_label(label))?;
        Ok(metadata)
    }
}
