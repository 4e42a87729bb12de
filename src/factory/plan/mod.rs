//! Turns the project and the selection into a complete list of cells. It writes nothing.

mod cargo;
mod cell;
mod cmake;
mod flavour;
mod interpreters;
mod layout;
mod paths;
mod project;
mod requirements;
mod sources;
mod tag;
mod visual_studio;

use std::collections::HashMap;

pub use cell::{Cell, Trial};
pub use flavour::{
    Flavour, Gpu, UNNAMED, check_has_gpus, find_gpu, label, missing_toolkit, selected, with_defaults,
};
pub use interpreters::{outside_requires_python, requested};
pub use project::Project;

use super::Selection;
use crate::error::{Error, Result, first_few};
use crate::event::Observer;
use crate::platform::Platform;
use crate::python::{Finder, Request};
use crate::system::limits::{CELLS, VARIABLES, check_requirement};
use crate::system::process::check_interrupt;
use crate::wheel::{self, Metadata};

pub struct Plan {
    pub platform: Platform,
    pub flavours: Vec<Flavour>,
    /// The interpreters that are not installed. They have no cells until they are fetched.
    pub missing: Vec<Request>,
    /// Whether the interpreters are simply all that are installed.
    pub took_installed: bool,
    /// `None` until the project's backend has been asked.
    pub metadata: Option<Metadata>,
}

impl Plan {
    pub fn new(
        project: &Project,
        selection: &Selection,
        finder: &Finder,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let platform = match visual_studio::generator_platform(selection) {
            Some(name) if selection.platform.is_none() => Platform::host().target(Some(name), None)?,
            _ => selection.target()?,
        };
        project.check_platforms().unwrap_or_else(|error| observer.warn(&error));
        let mut flavours = flavour::choose(project, selection, &platform, observer)?;
        let choice = interpreters::choose(project, selection, &platform, finder)?;
        let count = flavours.len() * (choice.found.len() + choice.missing.len());
        CELLS.check("the matrix", count).and_then(|()| project.file.check_copies(count))?;
        for flavour in &mut flavours {
            let build = flavour.layer.build.or_default();
            VARIABLES.check("`build.env`", build.env.entries().count())?;
            VARIABLES.check("`build.forward-env`", build.forward_env.items().len())?;
            let cells = choice.found.iter().map(|interpreter| {
                check_interrupt()?;
                let cell = Cell::new(project, selection, flavour, interpreter)?;
                let mut for_tests = cell.trials.iter().flat_map(|trial| &trial.requires);
                for_tests.try_for_each(|text| check_requirement(text))?;
                Ok(cell)
            });
            flavour.cells = cell::share_wheels(cells.collect::<Result<_>>()?)?;
        }
        paths::check(project, &mut flavours, &selection.cache_dir, observer)?;
        // These are known now, even where the rest of the metadata must wait for a backend or for `prepare`.
        project.table.as_ref().map(wheel::entry_points::from_project).transpose()?;
        let metadata = match super::metadata::written(
            project,
            flavours.first().and_then(|flavour| flavour.cells.first()),
        ) {
            // A command may yet write the readme or a licence.
            Err(_) if !project.file.recipe.prepare.items().is_empty() => None,
            metadata => metadata?,
        };
        let plan = Self {
            platform,
            flavours,
            missing: choice.missing,
            took_installed: choice.took_installed,
            metadata,
        };
        plan.check_names(project)?;
        if let Some(warning) =
            plan.cells().find_map(|(_, cell)| visual_studio::generator_warning(cell, selection))
        {
            observer.warn(&warning);
        }
        Ok(plan)
    }

    pub fn cells(&self) -> impl Iterator<Item = (&Flavour, &Cell)> {
        self.flavours.iter().flat_map(|flavour| flavour.cells.iter().map(move |cell| (flavour, cell)))
    }

    pub fn check_all_found(&self) -> Result<()> {
        if self.missing.is_empty() {
            return Ok(());
        }
        let both = match self.platform.is_foreign() {
            true => format!(" both for {} and for this machine", self.platform.name()),
            false => String::new(),
        };
        Err(Error::input(format!("cannot find Python {}{both}", first_few(&self.missing)))
            .hint("run without --offline to fetch it, or name its folder in `python-search`"))
    }

    fn check_names(&self, project: &Project) -> Result<()> {
        let mut taken = HashMap::new();
        for flavour in &self.flavours {
            let name = flavour.wheel_name.as_deref().or(project.name()).unwrap_or("project");
            let version = flavour.label.as_ref().map_or("0".to_owned(), |label| format!("0+{label}"));
            let file = wheel::file_name(name, &version, None, "py3-none-any").map_err(|error| {
                error.context(format!("the flavour {} cannot name its wheels", flavour.name)).into_input()
            })?;
            if let Some(other) = taken.insert(file, &flavour.name) {
                return Err(Error::input(format!(
                    "the flavours {other} and {} would give wheels of the same name",
                    flavour.name
                ))
                .hint("give one of them its own `wheel.label` or `wheel.name`"));
            }
        }
        Ok(())
    }
}
