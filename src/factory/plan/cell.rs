//! One flavour on one interpreter, with every setting resolved.

use std::collections::BTreeMap;
use std::path::PathBuf;

use globset::{GlobBuilder, GlobSet};
use serde::Serialize;

use super::requirements::Requirements;
use super::tag::Tag;
use super::{Flavour, Project, cargo, cmake, layout, sources, visual_studio};
use crate::backend::Options;
use crate::bundle;
use crate::error::{Error, Result};
use crate::factory::Selection;
use crate::fingerprint::VariableDigests;
use crate::guard::Policy;
use crate::python::{BuildEnvironment, Environment, Interpreter};
use crate::recipe::scikit_build::{Facts, Settings};
use crate::recipe::{Backend, Level, Placeholders};
use crate::stage::Layout;
use crate::system::stamp::digest;
use crate::system::variables::lookup;
use crate::toolchain::Tools;

#[derive(Serialize)]
pub struct Cell {
    /// `cpu/3.11`, or `3.11` in a project with no flavours.
    pub id: String,
    pub interpreter: Interpreter,
    pub tag: Tag,
    pub purelib: bool,
    pub build_tag: Option<String>,
    pub requirements: Requirements,
    /// What the recipe, the project and Visual Studio add to the environment.
    pub variables: BTreeMap<String, String>,
    pub prepare: Vec<Vec<String>>,
    /// `None` for a project that says it needs no CMake.
    pub backend: Option<Options>,
    /// Differs whenever the user asks for another build, and is the same for all of a flavour's cells.
    pub intent: String,
    /// The same for the environment alone.
    pub environment: VariableDigests,
    pub guard: Guard,
    pub layout: Layout,
    /// The headers that the recipe adds to the SDK archive, and what it leaves out.
    pub sdk: Layout,
    pub runtime: bundle::Settings,
    pub copy_to: Vec<PathBuf>,
    pub license_files: Option<Vec<String>>,
    pub minimum_version: Option<String>,
    pub skip_test: bool,
    /// One for each interpreter that the wheel is for.
    pub trials: Vec<Trial>,
}

#[derive(Serialize)]
pub struct Guard {
    core: Vec<String>,
    on_core: Level,
    on_other: Level,
}

#[derive(Serialize)]
pub struct Trial {
    pub interpreter: Interpreter,
    pub environment: PathBuf,
    pub requires: Vec<String>,
    pub command: Option<Vec<String>>,
}

/// All that a cell's settings come from.
pub struct Inputs<'a> {
    pub project: &'a Project,
    pub selection: &'a Selection,
    pub flavour: &'a Flavour,
    pub interpreter: &'a Interpreter,
    pub settings: Settings,
    /// The environment, with its defaults.
    pub variables: BTreeMap<String, String>,
    pub placeholders: Placeholders,
}

impl<'a> Inputs<'a> {
    fn new(
        project: &'a Project,
        selection: &'a Selection,
        flavour: &'a Flavour,
        interpreter: &'a Interpreter,
    ) -> Result<Self> {
        let python = BuildEnvironment::python_in(&flavour.tree.environment(&interpreter.name()));
        let mut placeholders = with_python(&flavour.placeholders, interpreter, python);
        let mut variables = selection.variables.clone();
        for (name, text) in flavour
            .layer
            .build
            .or_default()
            .env
            .entries()
            .filter(|(name, _)| lookup(&selection.variables, name).is_none())
        {
            variables.insert(
                name.to_owned(),
                placeholders.fill(text).map_err(|error| project.file.point_at(error, name))?,
            );
            placeholders = placeholders.with_variables(&variables);
        }
        let system_cmake = || {
            Tools::new(&selection.cache_dir, true, &())
                .cmake(&Default::default())
                .ok()
                .map(|tool| tool.version)
        };
        let facts = Facts {
            markers: &interpreter.markers,
            abi_flags: &interpreter.abi_flags,
            variables: &variables,
            from_sdist: project.source.join("PKG-INFO").is_file(),
            system_cmake: &system_cmake,
        };
        let settings = Settings::resolve(&project.pyproject.scikit_build(), &facts)?;
        for (name, variable) in &settings.env {
            variables.extend(variable.value(name, &variables).map(|value| (name.clone(), value)));
        }
        Ok(Self { project, selection, flavour, interpreter, settings, variables, placeholders })
    }

    pub fn backend(&self) -> Backend {
        let usual = if self.project.pyproject.is_maturin() { Backend::Cargo } else { Backend::Cmake };
        self.flavour.layer.build.or_default().backend.get().copied().unwrap_or(usual)
    }

    /// The oldest macOS that the user wants the wheel to run on.
    pub fn deployment_target(&self) -> Option<String> {
        self.variables.get("MACOSX_DEPLOYMENT_TARGET").filter(|text| !text.is_empty()).cloned()
    }

    fn tag(&self, purelib: bool) -> Result<Tag> {
        let py_api = match (self.flavour.layer.wheel.or_default().py_api.get(), self.backend()) {
            (Some(text), _) => self.placeholders.fill(text)?,
            (None, Backend::Cmake) => self.settings.wheel.py_api.clone(),
            (None, Backend::Sources) => sources::py_api(self)?,
            (None, Backend::Cargo) => cargo::py_api(self)?,
        };
        Tag::new(&py_api, purelib, self.interpreter)
            .map_err(|error| self.project.file.point_at(error, "py-api"))
    }

    fn options(&self, tag: &Tag, minimum_version: Option<&str>) -> Result<Options> {
        self.check_keys()?;
        Ok(match self.backend() {
            Backend::Cmake => Options::Cmake(cmake::options(self, tag, minimum_version)?.into()),
            Backend::Sources => Options::Sources(sources::options(self, tag)?.into()),
            Backend::Cargo => Options::Cargo(cargo::options(self, tag)?.into()),
        })
    }

    /// Refuses the keys and flags of another backend, which would do nothing.
    fn check_keys(&self) -> Result<()> {
        let build = self.flavour.layer.build.or_default();
        let is_switched = !(self.selection.with.is_empty() && self.selection.without.is_empty());
        let given = [
            ("module", build.module.get().is_some(), Backend::Cargo),
            ("features", build.features.get().is_some(), Backend::Cargo),
            ("cargo", build.cargo.get().is_some(), Backend::Cargo),
            ("targets", build.targets.get().is_some(), Backend::Sources),
            ("generate", build.generate.get().is_some(), Backend::Sources),
            ("third-party", build.third_party.get().is_some(), Backend::Sources),
        ];
        if let Some((key, _, owner)) =
            given.iter().find(|(_, is_given, owner)| *is_given && *owner != self.backend())
        {
            let owner = format!("{owner:?}").to_lowercase();
            let error = Error::input(format!("`build.{key}` belongs to the {owner} backend"));
            let error = error.hint(format!("write `backend: {owner}` beside it, or remove it"));
            return Err(self.project.file.point_at(error, &format!("{key}:")));
        }
        if is_switched && self.backend() != Backend::Sources {
            return Err(Error::input(
                "--with and --without switch the optional targets of `backend: sources`",
            )
            .hint("use -D for a CMake project's options, and flavours for a crate's features"));
        }
        Ok(())
    }

    fn requirements(&self) -> Result<Requirements> {
        let root = self.project.source.to_string_lossy();
        let uri = url::Url::from_file_path(&self.project.source).map_or(String::new(), String::from);
        let extra = self
            .settings
            .build
            .requires
            .iter()
            .map(|text| text.replace("{root:uri}", &uri).replace("{root}", &root));
        let written = self.placeholders.fill_all(self.flavour.layer.build.or_default().requires.items())?;
        let is_replaced = |text: &&String| {
            let name = crate::wheel::Requirement::parse(text).map(|requirement| requirement.unmarked.name);
            self.backend() == Backend::Cargo && name.is_ok_and(|name| name.as_ref() == "maturin")
        };
        Requirements::sort(
            self.interpreter,
            self.project
                .pyproject
                .build_system
                .requires
                .iter()
                .filter(|text| !is_replaced(text))
                .cloned()
                .chain(extra)
                .chain(written),
        )
    }

    fn guard(&self) -> Result<Guard> {
        let written = self.flavour.layer.guard.or_default();
        let mut core = Vec::new();
        for text in written.core.items() {
            let (folder, pattern) =
                self.placeholders.glob(text)?.unwrap_or((self.placeholders.path(text)?, String::new()));
            let glob = format!("{}/{pattern}", globset::escape(&crate::system::files::slashed(&folder)));
            // A folder stands for all that is in it.
            core.extend(["", "/**"].map(|inside| format!("{}{inside}", glob.trim_end_matches('/'))));
        }
        let on_core = written.on_core.get().copied().unwrap_or(Level::Error);
        let guard = Guard { core, on_core, on_other: written.on_other.get().copied().unwrap_or(Level::Warn) };
        guard.policy().map_err(|error| self.project.file.point_at(error, "core:"))?;
        Ok(guard)
    }

    fn trial(&self) -> Result<Trial> {
        let written = self.flavour.layer.test.or_default();
        let environment = self.flavour.tree.root.join("test");
        let placeholders =
            with_python(&self.placeholders, self.interpreter, Environment::python_in(&environment));
        let command = written.command.get().map(|text| placeholders.command(text)).transpose();
        let command = command.map_err(|error| self.project.file.point_at(error, "command:"))?;
        Ok(Trial {
            interpreter: self.interpreter.clone(),
            environment,
            requires: placeholders.fill_all(written.requires.items())?,
            command,
        })
    }

    /// The inherited variables, and as written those that the project adds.
    fn environment(&self) -> VariableDigests {
        let written = self.flavour.layer.build.or_default().env;
        let written = written.entries().map(|(name, text)| (name.to_owned(), text.to_string()));
        let table = self
            .project
            .pyproject
            .scikit_build()
            .get("env")
            .map(|it| ("tool.scikit-build.env".to_owned(), it.to_string()));
        VariableDigests::new(written.chain(table).chain(self.selection.variables.clone()))
    }

    /// The settings as written, and the environment.
    fn intent(&self) -> String {
        let Self { project, selection, flavour, .. } = self;
        let written = (&flavour.layer.build, flavour.layer.wheel.or_default().py_api, &flavour.gpu);
        let pyproject = (project.pyproject.scikit_build(), &project.pyproject.build_system);
        let flags =
            (&selection.defines, selection.mode, &selection.launcher, &selection.with, &selection.without);
        digest(format!("{written:?} {pyproject:?} {flags:?} {:?}", self.environment()))
    }
}

fn with_python(placeholders: &Placeholders, interpreter: &Interpreter, python: PathBuf) -> Placeholders {
    placeholders.with("python", python).with("python.version", format!("3.{}", interpreter.minor))
}

impl Cell {
    pub fn new(
        project: &Project,
        selection: &Selection,
        flavour: &Flavour,
        interpreter: &Interpreter,
    ) -> Result<Self> {
        let inputs = Inputs::new(project, selection, flavour, interpreter)?;
        let Inputs { settings, placeholders, .. } = &inputs;
        let compiles = inputs.backend() != Backend::Cmake || settings.wheel.cmake.unwrap_or(true);
        let purelib = !settings.wheel.platlib.unwrap_or(compiles);
        let tag = inputs.tag(purelib)?;
        let mut requirements = inputs.requirements()?;
        let minimum_version = match settings.minimum_version.as_deref() {
            Some("build-system.requires") => requirements.backend_floor.clone(),
            written => written.map(str::to_owned),
        };
        let backend = compiles.then(|| inputs.options(&tag, minimum_version.as_deref())).transpose()?;
        if let Some(options) = backend.as_ref().and_then(Options::cmake) {
            cmake::require_tools(&inputs, options, &mut requirements)?;
        }
        let command =
            |text| placeholders.command(text).map_err(|error| project.file.point_at(error, "prepare:"));
        let compilers = backend.as_ref().map(|options| visual_studio::compiler_variables(&inputs, options));
        let added =
            inputs.variables.iter().filter(|(name, value)| selection.variables.get(*name) != Some(value));
        Ok(Self {
            id: if flavour.is_named {
                format!("{}/{}", flavour.name, interpreter.name())
            } else {
                interpreter.name()
            },
            interpreter: interpreter.clone(),
            tag,
            purelib,
            build_tag: settings.wheel.build_tag.clone().filter(|tag| !tag.is_empty()),
            requirements,
            variables: (added.map(|(name, value)| (name.clone(), value.clone())))
                .chain(compilers.transpose()?.unwrap_or_default())
                .collect(),
            prepare: project.file.recipe.prepare.items().iter().map(command).collect::<Result<_>>()?,
            backend,
            intent: inputs.intent(),
            environment: inputs.environment(),
            guard: inputs.guard()?,
            layout: layout::layout(&inputs)?,
            sdk: layout::sdk(&inputs)?,
            runtime: layout::runtime(&inputs)?,
            copy_to: placeholders.paths(flavour.layer.runtime.or_default().copy_to.items())?,
            license_files: settings.wheel.license_files.clone(),
            minimum_version,
            skip_test: flavour.layer.test.or_default().skip.or_default(),
            trials: vec![inputs.trial()?],
        })
    }
}

impl Guard {
    pub fn policy(&self) -> Result<Policy> {
        let globs = self.core.iter().map(|glob| {
            GlobBuilder::new(glob).literal_separator(true).case_insensitive(cfg!(windows)).build()
        });
        let core = globs
            .collect::<Result<Vec<_>, _>>()
            .and_then(GlobSet::new)
            .map_err(|error| Error::input(error.to_string()))?;
        Ok(Policy { core, on_core: self.on_core, on_other: self.on_other })
    }
}

/// Leaves one cell for each wheel: the oldest interpreter builds it, and the others only test it.
pub fn share_wheels(cells: Vec<Cell>) -> Result<Vec<Cell>> {
    let mut kept: Vec<Cell> = Vec::new();
    for mut cell in cells {
        let same_name = |other: &Cell| other.interpreter.name() == cell.interpreter.name();
        // PyO3's bare `abi3` has no floor but the interpreter that builds it.
        let is_crate = matches!(cell.backend, Some(Options::Cargo(_)));
        let shares = |other: &Cell| {
            other.tag == cell.tag || is_crate && other.tag.stable_abi.and(cell.tag.stable_abi).is_some()
        };
        match kept.iter_mut().find(|other| shares(other) || same_name(other)) {
            None => kept.push(cell),
            Some(other) if cell.tag.is_shared && shares(other) => {
                if cell.interpreter.version < other.interpreter.version {
                    std::mem::swap(other, &mut cell);
                }
                other.trials.append(&mut cell.trials);
            }
            Some(other) => {
                let [first, second] =
                    [&other.interpreter, &cell.interpreter].map(|it| it.executable.display());
                return Err(Error::input(format!("{first} and {second} would give the same wheel"))
                    .hint("name only one of them"));
            }
        }
    }
    Ok(kept)
}
