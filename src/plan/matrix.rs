//! Crosses the flavours with the interpreters.

use std::collections::HashMap;
use std::sync::Arc;

use super::cell::{Cell, share_wheels};
use super::flavour;
use super::interpreters::{self, Interpreters};
use super::metadata::written_metadata;
use super::selection::Selection;
use crate::backend::{self, Flavour};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::platform::Platform;
use crate::project::Project;
use crate::python::{Implementation, Interpreter};
use crate::system::limits::CELLS;
use crate::system::process::check_interrupt;
use crate::wheel::{self, Metadata};

/// The rows and the columns of a matrix. A run fetches the missing interpreters before it makes the cells.
pub struct Outline {
    pub platform: Platform,
    pub flavours: Vec<Arc<Flavour>>,
    pub interpreters: Interpreters,
}

/// A whole matrix.
pub struct Plan {
    pub outline: Outline,
    /// Flavour by flavour, in the order of building.
    pub cells: Vec<Cell>,
    /// `None` until the project's backend has been asked.
    pub metadata: Option<Metadata>,
}

impl Plan {
    /// The one to ask the project's backend with. Backends drop old interpreters sooner than projects do.
    pub fn newest_interpreter(&self) -> &Interpreter {
        let interpreters = self.outline.interpreters.found.iter();
        let newest = interpreters
            .max_by_key(|it| (it.implementation == Implementation::CPython, !it.free_threaded, &it.version));
        newest.expect("a run has an interpreter")
    }

    pub fn cells_of<'a>(&'a self, flavour: &'a Flavour) -> impl Iterator<Item = &'a Cell> {
        self.cells.iter().filter(|cell| cell.flavour.name == flavour.name)
    }
}

impl Outline {
    pub fn new(project: &Project, selection: &Selection, observer: &dyn Observer) -> Result<Self> {
        let config = project.cibuildwheel.as_ref();
        let by_archs =
            config.filter(|_| selection.platform.is_none()).map(|it| it.implied_platform(&Platform::host()));
        let by_archs = by_archs.transpose()?.flatten();
        let platform = match backend::implied_platform(&selection.variables).or(by_archs.as_deref()) {
            Some(name) if selection.platform.is_none() => Platform::host().target(Some(name), None)?,
            _ => selection.target()?,
        };
        if let Some(config) = config.filter(|_| selection.python.is_empty()) {
            config.left_out(&platform)?.inspect(|warning| observer.warn(warning));
        }
        project.check_platforms().unwrap_or_else(|error| observer.warn(&error));
        let flavours = Vec::from_iter(
            flavour::choose(project, selection, &platform, observer)?.into_iter().map(Arc::new),
        );
        let interpreters = interpreters::choose(project, selection, &platform)?;
        let count = flavours.len() * (interpreters.found.len() + interpreters.missing.len());
        CELLS.check("the matrix", count).and_then(|()| project.file.check_copies(count))?;
        Ok(Self { platform, flavours, interpreters })
    }

    /// Chooses the interpreters again, after a fetch.
    pub fn look_again(&mut self, project: &Project, selection: &Selection) -> Result<()> {
        self.interpreters = interpreters::choose(project, selection, &self.platform)?;
        Ok(())
    }

    pub fn into_plan(
        self,
        project: &Project,
        selection: &Selection,
        observer: &dyn Observer,
    ) -> Result<Plan> {
        let (mut cells, found) = (Vec::new(), &self.interpreters.found);
        for flavour in &self.flavours {
            let cell = |it| {
                check_interrupt().and_then(|()| Cell::new(project, selection, flavour, it, found.len() > 1))
            };
            cells.extend(share_wheels(found.iter().map(cell).collect::<Result<_>>()?)?);
        }
        let mut warnings = Vec::from_iter(cells.iter().flat_map(|cell| &cell.build.warnings));
        warnings.sort_by_key(|warning| &warning.message);
        warnings.dedup();
        warnings.into_iter().for_each(|warning| observer.warn(warning));

        // These are known now, even where the rest of the metadata must wait for a backend or for `prepare`.
        project.table.as_ref().map(wheel::entry_points::from_project).transpose()?;
        let described = cells.iter().find(|cell| !cell.build.makes_wheel);
        let metadata = match written_metadata(project, described) {
            // A command may yet write the readme or a licence, and the project's own backend has its own rules.
            Err(_) if project.prepares() || described.is_none() && !cells.is_empty() => None,
            metadata => metadata?,
        };
        self.check_names(project)?;
        Ok(Plan { outline: self, cells, metadata })
    }

    fn check_names(&self, project: &Project) -> Result<()> {
        let mut taken = HashMap::new();
        let names = self.flavours.iter().flat_map(|flavour| {
            let own = flavour.wheel_name.as_deref().or(project.name()).unwrap_or("project");
            [own].into_iter().chain(flavour.library_wheel.as_deref()).map(move |name| (flavour, name))
        });
        for (flavour, name) in names {
            let version = flavour.label.as_ref().map_or("0".to_owned(), |label| format!("0+{label}"));
            let file = wheel::file_name(name, &version, None, "py3-none-any").map_err(|error| {
                error.context(format!("the flavour {} cannot name its wheels", flavour.name)).into_input()
            })?;
            let (problem, cure) = match taken.insert(file, &flavour.name) {
                None => continue,
                Some(other) if *other == flavour.name => (
                    format!("the library wheel cannot be called {name}, as the project is"),
                    "add -libs to that name",
                ),
                Some(other) => (
                    format!("the flavours {other} and {} would give wheels of the same name", flavour.name),
                    "give one of them its own `wheel.label` or `wheel.name`, and its own `wheel.library-wheel` if it has one",
                ),
            };
            return Err(Error::input(problem).hint(cure));
        }
        Ok(())
    }
}
