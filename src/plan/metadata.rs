//! The metadata that a project has written down.

use super::cell::Cell;
use crate::backend::Flavour;
use crate::error::{Error, Result};
use crate::project::Project;
use crate::wheel::Metadata;

/// `None` if only the backend knows.
pub fn written_metadata(project: &Project, cell: Option<&Cell>) -> Result<Option<Metadata>> {
    let table = match &project.table {
        Some(table) if !project.is_dynamic() => table,
        _ => {
            check_backend_can_tell(project)?;
            return Ok(None);
        }
    };
    let root = if project.pyproject.project.is_some() { &project.source } else { &project.file.folder };
    let licenses = cell.and_then(|cell| cell.wheel.license_files.as_deref());
    let mut metadata = Metadata::from_project(table, root, licenses).map_err(Error::into_input)?;
    if let Some(minimum) = cell.and_then(|cell| cell.wheel.minimum_version.as_deref()) {
        metadata.follow_minimum_version(minimum)?;
    }
    if cell.is_some_and(|cell| cell.wheel.names_licenses) {
        metadata.name_licenses()?;
    }
    Ok(Some(metadata))
}

fn check_backend_can_tell(project: &Project) -> Result<()> {
    let has_setup = ["setup.py", "setup.cfg"].iter().any(|name| project.source.join(name).exists());
    if project.file.recipe.project.get().is_some() {
        return Err(Error::input(
            "the recipe has `project`, but some of the project's fields are still dynamic",
        )
        .hint("give them all in `project`, or leave them all to the project's backend"));
    }
    if project.table.is_none() && !has_setup && project.pyproject.build_system.build_backend.is_none() {
        let problem = format!("nothing in {} gives the project's name and version", project.source.display());
        let hint = "add [project] to pyproject.toml, or `project: {name: demo, version: \"1.0\"}` to whlfactory.yaml";
        return Err(Error::input(problem).hint(hint));
    }
    Ok(())
}

/// The project's metadata, with the flavour's name and label.
pub fn flavour_metadata(flavour: &Flavour, project: &Metadata) -> Result<Metadata> {
    let mut metadata = project.clone();
    if let Some(name) = &flavour.wheel_name {
        metadata.rename(name)?;
    }
    if let Some(label) = &flavour.label {
        metadata.add_label(label)?;
    }
    Ok(metadata)
}
