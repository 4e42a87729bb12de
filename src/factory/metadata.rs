//! Gets a project's metadata: from `[project]` where that says it all, else from the project's own backend.

use std::ffi::OsString;
use std::path::Path;

use super::{Cell, Flavour, Project};
use crate::error::{Error, Result};
use crate::process::Log;
use crate::python::{BuildSystem, Interpreter, prepare_metadata};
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

    pub fn digest(&self) -> String {
        crate::stamp::digest(serde_json::json!(self).to_string())
    }

    pub fn ask_backend(
        project: &Project,
        uv: &Uv,
        interpreter: &Interpreter,
        scratch: &Path,
        variables: &[(OsString, OsString)],
        log: &Log,
    ) -> Result<Self> {
        let written = &project.pyproject.build_system;
        let (requires, backend_path) = (written.requires.clone(), written.backend_path.clone());
        let system = BuildSystem { requires, backend: written.build_backend.clone(), backend_path };
        let dist_info = prepare_metadata(uv, interpreter, &system, &project.source, scratch, variables, log)?;
        let mut description = Self::of(Metadata::from_dist_info(&dist_info, &project.source)?);
        // setuptools says which packages it would ship.
        let top_level = std::fs::read_to_string(dist_info.join("top_level.txt")).unwrap_or_default();
        description.package_names.extend(top_level.split_whitespace().map(str::to_owned));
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
