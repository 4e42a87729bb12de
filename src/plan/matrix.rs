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
        let newest = self.outline.interpreters.found.iter().max_by_key(|&python| {
            (python.implementation == Implementation::CPython, !python.free_threaded, &python.version)
        });
        newest.expect("a run has an interpreter")
    }

    pub fn cells_of<'a>(&'a self, flavour: &'a Flavour) -> impl Iterator<Item = &'a Cell> {
        self.cells.iter().filter(|cell| cell.flavour.name == flavour.name)
    }
}

/// `--platform` beats a build tool's own variables, which beat cibuildwheel's `archs`.
fn choose_platform(project: &Project, selection: &Selection) -> Result<Platform> {
    if selection.platform.is_some() {
        return selection.target();
    }
    let by_archs = match &project.cibuildwheel {
        Some(config) => config.implied_platform(&Platform::host())?,
        None => None,
    };
    match backend::implied_platform(&selection.variables).or(by_archs) {
        Some(name) => Platform::host().target(Some(&name), None),
        None => selection.target(),
    }
}

impl Outline {
    pub fn new(project: &Project, selection: &Selection, observer: &dyn Observer) -> Result<Self> {
        let platform = choose_platform(project, selection)?;
        if selection.python.is_empty()
            && let Some(config) = &project.cibuildwheel
            && let Some(warning) = config.left_out(&platform)?
        {
            observer.warn(&warning);
        }
        if let Err(error) = project.check_platforms() {
            observer.warn(&error);
        }
        let flavours = flavour::choose(project, selection, &platform, observer)?;
        let flavours = Vec::from_iter(flavours.into_iter().map(Arc::new));
        let interpreters = interpreters::choose(project, selection, &platform)?;
        let count = flavours.len() * (interpreters.found.len() + interpreters.missing.len());
        CELLS.check("the matrix", count)?;
        project.file.check_copies(count)?;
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
        let found = &self.interpreters.found;
        let mut cells = Vec::new();
        for flavour in &self.flavours {
            let mut own = Vec::new();
            for interpreter in found {
                check_interrupt()?;
                own.push(Cell::new(project, selection, flavour, interpreter, found.len() > 1)?);
            }
            cells.extend(share_wheels(own)?);
        }
        let mut warnings = Vec::from_iter(cells.iter().flat_map(|cell| &cell.build.warnings));
        warnings.sort_by_key(|warning| &warning.message);
        warnings.dedup();
        for warning in warnings {
            observer.warn(warning);
        }

        // Bad entry points are refused now, even where the rest of the metadata must wait for a backend or for `prepare`.
        if let Some(table) = &project.table {
            wheel::entry_points::from_project(table)?;
        }
        let described = cells.iter().find(|cell| cell.build.needs_metadata());
        let metadata = match written_metadata(project, described) {
            // A command may yet write the readme or a licence, and the project's own backend has its own rules.
            Err(_) if project.prepares() || (described.is_none() && !cells.is_empty()) => None,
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
