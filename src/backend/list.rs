//! The backends, and which of them builds a project.

use super::cargo::Cargo;
use super::cmake::{self, Cmake};
use super::draft::Draft;
use super::interface::Backend;
use super::pep517::Pep517;
use super::request::Flags;
use super::sources::Sources;
use super::survey::Survey;
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::project::recipe::Layer;
use crate::project::{Project, Pyproject};
use crate::system::variables::Variables;

/// `init` takes the first that recognises a folder.
const BACKENDS: [&dyn Backend; 4] = [&Pep517, &Cmake, &Cargo, &Sources];

fn named_by(pyproject: &Pyproject) -> Option<&'static dyn Backend> {
    BACKENDS.into_iter().find(|backend| backend.is_named_by(pyproject))
}

/// The backend of a flavour with these settings.
pub fn for_layer(project: &Project, layer: &Layer) -> &'static dyn Backend {
    let written = serde_json::json!(project.backend.or(layer.build.or_default().backend.get().copied()));
    let default = || BACKENDS.into_iter().find(|backend| backend.is_default_for(project));
    let chosen = BACKENDS.into_iter().find(|backend| written == backend.name());
    chosen.or_else(|| named_by(&project.pyproject)).or_else(default).unwrap_or(&Cmake)
}

pub fn complete_metadata(project: &mut Project) -> Result<()> {
    let top = Layer { build: project.file.recipe.build.clone(), ..Layer::default() };
    for_layer(project, &top).complete_metadata(project)
}

/// Refuses the keys of another backend, which would do nothing.
pub fn check_keys(project: &Project, layer: &Layer, flags: &Flags) -> Result<()> {
    let own = for_layer(project, layer).name();
    let written = serde_json::json!(layer.build.get());
    if !flags.config_settings.is_empty() && own != Pep517.name() {
        return Err(Error::input(format!("-C is for the project's own backend, and {own} builds this one"))
            .hint("add --backend pep517, or use -D for CMake's options"));
    }
    for other in BACKENDS.into_iter().filter(|backend| backend.name() != own) {
        if let Some(key) = other.keys().iter().find(|key| written[key].get("Set").is_some()) {
            let error = Error::input(format!("`build.{key}` belongs to the {} backend", other.name()));
            let error = error.hint(format!("write `backend: {}` beside it, or remove it", other.name()));
            return Err(project.file.point_at(error, &format!("{key}:")));
        }
    }
    Ok(())
}

/// The platform that a build tool's own variables ask for, where they stand for `--platform`.
pub fn implied_platform(variables: &Variables) -> Option<String> {
    cmake::generator_platform(variables)
}

pub fn draft_recipe(survey: &Survey, observer: &dyn Observer) -> Result<Draft> {
    let recognised = || BACKENDS.into_iter().find(|backend| backend.recognises(survey));
    let backend = named_by(&survey.pyproject).or_else(recognised).expect("the last backend takes any folder");
    backend.draft(survey, observer)
}
