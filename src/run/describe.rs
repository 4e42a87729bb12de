//! Gets a project's metadata: from `[project]` where that says it all, else from the project's own backend.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use pep440_rs::VersionSpecifiers;

use super::lane::Lane;
use crate::backend::build_system;
use crate::contents::Contents;
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::plan::{Cell, Plan, written_metadata};
use crate::project::{Copy, CopyRules, Needs, Project};
use crate::python::{BuildSystem, Environment, Interpreter, declared_files, prepare_metadata};
use crate::stage::Layout;
use crate::system::limits::TEXT_FILE;
use crate::system::process::{Log, check_interrupt};
use crate::uv::Uv;
use crate::wheel::{Metadata, escape_name};

/// What is known of the project once `prepare` has run.
#[derive(serde::Serialize)]
pub struct Description {
    pub metadata: Metadata,
    /// The packages to look for when the project lists none.
    pub package_names: Vec<String>,
    /// The scripts, headers and data files of a setup.py, by their places.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub declared_files: BTreeMap<String, PathBuf>,
    /// The metadata of the interpreters for which a setup.py gives other requirements: by name, or by `emulated_key`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    exceptions: BTreeMap<String, Metadata>,
}

impl Description {
    fn of(metadata: Metadata) -> Self {
        let package_names = vec![metadata.name().to_owned()];
        Self { metadata, package_names, declared_files: BTreeMap::new(), exceptions: BTreeMap::new() }
    }

    pub fn metadata_for(&self, cell: &Cell) -> &Metadata {
        let key = if cell.flavour.emulation.is_some() { emulated_key(cell) } else { cell.python() };
        self.exceptions.get(&key).unwrap_or(&self.metadata)
    }

    /// Refuses a wheel that lacks a package which setup.py declares, unless the recipe has taken the choice over.
    pub fn check_shipped(&self, contents: &Contents, layout: &Layout) -> Result<()> {
        if layout.packages.is_some() {
            return Ok(());
        }
        let is_code = |rest: &str| rest.starts_with('.') || rest.starts_with('/') && rest.ends_with(".py");
        // The first name is the distribution's, which setup.py has not declared as a package.
        for name in self.package_names.iter().skip(1) {
            if !contents.iter().any(|(path, _)| path.strip_prefix(name.as_str()).is_some_and(is_code)) {
                let problem = format!("setup.py declares `{name}`, whose Python files were not found");
                return Err(Error::step(problem).hint(
                    "list the folders of the packages in the recipe's `wheel.packages`, or pass --backend pep517",
                ));
            }
        }
        Ok(())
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
        let source = &project.source;
        let ask_on = |interpreter| ask(build_system(project), source, interpreter, lane, uv, observer);
        observer.note("asking the project's backend for its metadata");
        let dist_info = ask_on(plan.newest_interpreter())?;
        let mut description = Self::of(Metadata::from_dist_info(&dist_info, source)?);
        // setuptools says which packages it would ship.
        let top_level = TEXT_FILE.read_lossy(&dist_info.join("top_level.txt"))?;
        description.package_names.extend(top_level.split_whitespace().map(str::to_owned));
        description.declared_files = declared_files(&dist_info);

        let setup = TEXT_FILE.read_lossy(&source.join("setup.py"))?;
        check_cmake_args(&setup, project, observer)?;
        if setup.is_empty() {
            return Ok(description);
        }
        // A setup.py may choose its requirements by `sys.version_info`, in place of markers.
        for interpreter in description.other_interpreters(plan) {
            let answer = ask_on(interpreter).and_then(|folder| Metadata::from_dist_info(&folder, source));
            check_interrupt()?;
            if let Err(error) = answer.and_then(|own| description.add_exception(interpreter.name(), &own)) {
                let name = interpreter.name();
                let newest = plan.newest_interpreter().name();
                observer
                    .warn(&error.context(format!("Python {name} gets the requirements of Python {newest}")));
            }
        }
        // It may also choose them by `platform.machine()`.
        let mut asked = BTreeSet::new();
        for cell in plan.cells.iter().filter(|cell| cell.flavour.emulation.is_some()) {
            if cell.build.needs_metadata() && asked.insert(emulated_key(cell)) {
                let own = ask_emulated(project, cell, lane, uv, observer)?;
                description.add_exception(emulated_key(cell), &own)?;
            }
        }
        Ok(description)
    }

    /// The interpreters that the project allows, other than the newest.
    fn other_interpreters<'a>(&self, plan: &'a Plan) -> Vec<&'a Interpreter> {
        let allowed = self.metadata.requires_python().and_then(|text| text.parse::<VersionSpecifiers>().ok());
        let allowed = allowed.unwrap_or_default();
        let newest = plan.newest_interpreter().name();
        let found = plan.outline.interpreters().into_iter();
        found
            .filter(|other| other.name() != newest && allowed.contains(&other.version.only_release()))
            .collect()
    }

    /// Only the requirements are taken from `own`, since an older setuptools writes the other fields in older ways.
    fn add_exception(&mut self, key: String, own: &Metadata) -> Result<()> {
        if escape_name(own.name())? != escape_name(self.metadata.name())? {
            return Err(Error::input(format!("its setuptools calls the project {}", own.name())));
        }
        let mut metadata = self.metadata.clone();
        if metadata.adopt_requirements(own) {
            self.exceptions.insert(key, metadata);
        }
        Ok(())
    }
}

fn emulated_key(cell: &Cell) -> String {
    format!("{}/{}", cell.flavour.platform.name(), cell.python())
}

/// Objects to a setup.py that passes options to CMake, since they would be lost. `setup` is its text.
fn check_cmake_args(setup: &str, project: &Project, observer: &dyn Observer) -> Result<()> {
    if !setup.replace(' ', "").contains("cmake_args=") || project.file.recipe.stage.get().is_some() {
        return Ok(());
    }
    let problem = Error::input("setup.py's `cmake_args=` has no effect, since only its metadata is read")
        .hint("pass --backend pep517, or say the same with a recipe's `build.define`");
    let has_user_chosen = project.file.exists() || project.backend.is_some();
    if !has_user_chosen {
        return Err(problem);
    }
    observer.warn(&problem);
    Ok(())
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
    let folder = lane.tree.work.join("metadata/source");
    let system =
        BuildSystem { requires: lane.first.build.requirements.packages.clone(), ..build_system(project) };
    observer.note("asking the project's backend for its metadata");
    let outcome = Copy::build_in(&project.source, &folder, copying, &mut Needs::default(), |copy| {
        let dist_info = ask(system.clone(), &copy.project, plan.newest_interpreter(), lane, uv, observer)?;
        Metadata::from_dist_info(&dist_info, &copy.project)
    });
    check_interrupt()?;
    // If the backend is at fault, the build will show it.
    let Ok((_, metadata)) = outcome else { return Ok(None) };
    Ok(metadata.requires_python().map(str::to_owned))
}

/// Has the project's backend write its metadata, and returns the dist-info folder.
fn ask(
    system: BuildSystem,
    source: &Path,
    interpreter: &Interpreter,
    lane: &Lane,
    uv: &Uv,
    observer: &dyn Observer,
) -> Result<PathBuf> {
    let tree = &lane.first.flavour.tree;
    let log = Log::create(&tree.log("metadata"), observer)?;
    let variables = lane.variables(lane.first, None).changed();
    let uv = &lane.first.uv_for_build(uv);
    let scratch = tree.work.join("metadata");
    let environment = Environment::create(uv, interpreter, &scratch.join("venv"), &[], &log)?;
    prepare_metadata(uv, &environment, &system, source, &scratch, &variables, &log)
}

/// The same under the emulated Python of a cell for another Linux platform.
fn ask_emulated(
    project: &Project,
    cell: &Cell,
    lane: &Lane,
    uv: &Uv,
    observer: &dyn Observer,
) -> Result<Metadata> {
    let tree = &lane.tree;
    let log = Log::create(&tree.log("metadata"), observer)?;
    let uv = &cell.uv_for_build(uv);
    let scratch = tree.work.join("metadata");
    let environment = cell.flavour.environment(uv, &cell.interpreter, &scratch.join("venv"), &log)?;
    let variables = lane.variables(cell, Some(&environment)).changed();
    let source = &project.source;
    let dist_info =
        prepare_metadata(uv, &environment, &build_system(project), source, &scratch, &variables, &log)?;
    Metadata::from_dist_info(&dist_info, source)
}
