//! Crosses the platforms with the flavours and the interpreters.

use std::collections::HashMap;
use std::sync::Arc;

use super::cell::{Cell, share_wheels};
use super::left_out::LeftOut;
use super::metadata::written_metadata;
use super::selection::Selection;
use super::target::Target;
use super::{cibuildwheel, flavour, interpreters};
use crate::backend::{self, Flavour};
use crate::error::{Error, Kind, Result};
use crate::event::Observer;
use crate::platform::Platform;
use crate::project::Project;
use crate::python::{Implementation, Interpreter};
use crate::system::limits::CELLS;
use crate::system::process::check_interrupt;
use crate::wheel::{self, Metadata};

/// The rows and the columns of a matrix. A run fetches the missing interpreters before it makes the cells.
pub struct Outline {
    /// There is at least one.
    pub targets: Vec<Target>,
    pub left_out: Vec<LeftOut>,
}

/// A whole matrix.
pub struct Plan {
    pub outline: Outline,
    /// Platform by platform and flavour by flavour, in the order of building.
    pub cells: Vec<Cell>,
    /// `None` until the project's backend has been asked.
    pub metadata: Option<Metadata>,
}

impl Plan {
    /// The one to ask the project's backend with. Backends drop old interpreters sooner than projects do.
    pub fn newest_interpreter(&self) -> &Interpreter {
        let newest = self.outline.interpreters().into_iter().max_by_key(|&python| {
            (python.implementation == Implementation::CPython, !python.free_threaded, &python.version)
        });
        newest.expect("a run has an interpreter")
    }

    pub fn cells_of<'a>(&'a self, flavour: &'a Flavour) -> impl Iterator<Item = &'a Cell> {
        self.cells.iter().filter(|cell| cell.flavour.id == flavour.id)
    }

    /// Gives up a platform. The error comes back if the user has asked for that one.
    pub fn give_up(&mut self, platform: &Platform, error: Error) -> Result<()> {
        self.outline.give_up(platform, error)?;
        self.cells.retain(|cell| cell.flavour.platform != *platform);
        Ok(())
    }
}

/// `--platform` beats a build tool's own variables, which beat cibuildwheel's `archs`.
fn choose_platforms(project: &Project, selection: &Selection) -> Result<Vec<Platform>> {
    if !selection.platforms.is_empty() {
        return selection.targets();
    }
    let by_archs = match &project.cibuildwheel {
        Some(config) => config.implied_platform(&Platform::host())?,
        None => None,
    };
    match backend::implied_platform(&selection.variables).or(by_archs) {
        Some(name) => Ok(vec![Platform::host().target(Some(&name), None)?]),
        None => selection.targets(),
    }
}

impl Outline {
    pub fn new(project: &Project, selection: &Selection, observer: &dyn Observer) -> Result<Self> {
        let mut platforms = choose_platforms(project, selection)?;
        if selection.python.is_empty()
            && let Some(config) = &project.cibuildwheel
            && let Some(warning) = config.left_out(&platforms)?
        {
            observer.warn(&warning);
        }
        if let Err(error) = project.check_platforms() {
            observer.warn(&error);
        }
        if platforms.len() > 1 {
            flavour::keep_those_with_flavours(&mut platforms, project, selection)?;
            interpreters::check_paths(project, selection, &platforms)?;
        }
        let mut outline = Self { targets: Vec::new(), left_out: Vec::new() };
        let mut first_error = None;
        for platform in &platforms {
            match Target::new(project, selection, platform, &mut outline.left_out, observer) {
                Ok(target) => outline.targets.push(target),
                Err(error) if error.kind == Kind::Input && selection.is_optional(platform) => {
                    first_error.get_or_insert(error.clone());
                    outline.left_out.push(LeftOut::new(platform, error));
                }
                Err(error) if selection.has_implied_platforms && platform.is_foreign() => {
                    return Err(cibuildwheel::with_ways_out(error, None, platform));
                }
                Err(error) => return Err(error),
            }
        }
        if outline.targets.is_empty() {
            return Err(first_error.expect("a platform has been left out"));
        }
        let count = outline.targets.iter().map(Target::cell_count).sum();
        CELLS.check("the matrix", count)?;
        project.file.check_copies(count)?;
        Ok(outline)
    }

    pub fn flavours(&self) -> impl Iterator<Item = &Arc<Flavour>> {
        self.targets.iter().flat_map(|target| &target.flavours)
    }

    /// One of each name that has been found, from the first platform that has it.
    pub fn interpreters(&self) -> Vec<&Interpreter> {
        let mut distinct: Vec<&Interpreter> = Vec::new();
        for found in self.targets.iter().flat_map(|target| &target.interpreters.found) {
            if distinct.iter().all(|known| known.name() != found.name()) {
                distinct.push(found);
            }
        }
        distinct
    }

    /// Whether no interpreter was named, so that the installed ones were taken.
    pub fn took_installed(&self) -> bool {
        self.targets.iter().all(|target| target.interpreters.took_installed)
    }

    /// Gives up the missing interpreters that no fetch can bring. It is an error if the user has asked for one.
    pub fn give_up_unfetchable(&mut self, offline: bool) -> Result<()> {
        for target in &mut self.targets {
            for request in target.interpreters.missing.clone() {
                let lack = target.interpreters.check_fetchable(&request, &target.platform, offline);
                if let Err(error) = lack {
                    self.left_out.push(target.give_up(&request, error)?);
                }
            }
        }
        Ok(())
    }

    /// Gives up a platform. The error comes back if the user has asked for that one, or if it is the last.
    fn give_up(&mut self, platform: &Platform, error: Error) -> Result<()> {
        let is_optional =
            self.targets.iter().any(|target| target.platform == *platform && target.is_optional);
        if !is_optional || error.kind == Kind::Interrupted || self.targets.len() == 1 {
            return Err(error);
        }
        self.targets.retain(|target| target.platform != *platform);
        self.left_out.push(LeftOut::new(platform, error));
        Ok(())
    }

    /// The cells of all platforms. Those that turn out to have none are given up.
    fn cells(&mut self, project: &Project, selection: &Selection) -> Result<Vec<Cell>> {
        let mut cells = Vec::new();
        let mut lacks = Vec::new();
        for target in &self.targets {
            match cells_of(target, project, selection) {
                Ok(own) => cells.extend(own),
                // What fails for this machine too is a fault of the project, not a lack of a tool.
                Err(error) if !target.platform.is_foreign() => return Err(error),
                Err(error) => lacks.push((target.platform.clone(), error)),
            }
        }
        for (platform, error) in lacks {
            self.give_up(&platform, error)?;
        }
        // The list of what is left out has each of their interpreters already.
        self.targets.retain(|target| !target.is_optional || target.cell_count() > 0);
        if let Some(first) = self.left_out.first()
            && (self.targets.is_empty() || self.targets.iter().any(|target| target.cell_count() == 0))
        {
            let empty = self.targets.iter().find(|target| target.cell_count() == 0);
            let of_empty =
                |item: &&LeftOut| empty.is_some_and(|target| item.platform == target.platform.name());
            let cause = self.left_out.iter().rfind(of_empty).unwrap_or(first);
            return Err(Error { hint: cause.cure.clone(), ..Error::input(cause.reason.clone()) });
        }
        Ok(cells)
    }

    pub fn into_plan(
        mut self,
        project: &Project,
        selection: &Selection,
        observer: &dyn Observer,
    ) -> Result<Plan> {
        let mut cells = self.cells(project, selection)?;
        for cell in &mut cells {
            cell.commands.is_for_several_platforms = self.targets.len() > 1;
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
        for target in &self.targets {
            check_names(&target.flavours, project)?;
        }
        Ok(Plan { outline: self, cells, metadata })
    }
}

fn cells_of(target: &Target, project: &Project, selection: &Selection) -> Result<Vec<Cell>> {
    let found = &target.interpreters.found;
    let mut cells = Vec::new();
    for flavour in &target.flavours {
        let mut own = Vec::new();
        for interpreter in found {
            check_interrupt()?;
            own.push(Cell::new(project, selection, flavour, interpreter, found.len() > 1)?);
        }
        cells.extend(share_wheels(own)?);
    }
    Ok(cells)
}

/// Refuses the flavours of one platform if two would give wheels of the same name.
fn check_names(flavours: &[Arc<Flavour>], project: &Project) -> Result<()> {
    let mut taken = HashMap::new();
    let names = flavours.iter().flat_map(|flavour| {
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
