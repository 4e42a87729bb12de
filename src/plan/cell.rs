//! One flavour on one interpreter, with every setting resolved.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use super::cibuildwheel::{self, Commands, ShellTest, installers};
use super::layout;
use super::selection::{Hook, Selection};
use crate::backend::{self, BuildPlan, Flavour, Request, WheelPlan};
use crate::bundle;
use crate::error::{Error, Result};
use crate::fingerprint::{VariableDigests, key};
use crate::guard::Policy;
use crate::platform::Os;
use crate::project::Project;
use crate::project::recipe::{Level, Placeholders};
use crate::python::{BuildEnvironment, Environment, Interpreter};
use crate::stage::Layout;
use crate::system::files::slashed;
use crate::system::limits::check_requirement;
use crate::system::process::secrets;
use crate::tree::Tree;
use crate::uv::Uv;
use crate::wheel::Requirement;

/// One wheel to make.
#[derive(Serialize)]
pub struct Cell {
    /// `cpu/3.11`, or `3.11` in a project with no flavours.
    pub id: String,
    pub flavour: Arc<Flavour>,
    pub interpreter: Interpreter,
    pub prepare: Vec<Vec<String>>,
    pub commands: Commands,
    /// The name of its backend.
    pub backend: &'static str,
    pub build: BuildPlan,
    pub intent: Intent,
    pub guard: Policy,
    pub wheel: WheelPlan,
    /// The recipe's additions to `Requires-Dist`.
    pub requires: Vec<String>,
    /// Whether its wheel is to import the Python files from the project.
    pub is_editable: bool,
    pub libraries: Libraries,
    pub sdk: Layout,
    /// One for each interpreter that the wheel is for.
    pub tests: Vec<WheelTest>,
}

/// What the user has asked for, in a form that is the same for all of a flavour's cells.
#[derive(Serialize)]
pub struct Intent {
    /// A hash of the build's settings as they are written, and of the environment.
    pub key: String,
    /// The build's variables, less those of `build.env` that name the interpreter.
    pub variables: VariableDigests,
}

/// The recipe's `runtime`.
#[derive(Serialize)]
pub struct Libraries {
    pub settings: bundle::Settings,
    pub copy_to: Vec<PathBuf>,
}

/// The test of a wheel on one interpreter.
#[derive(Clone, Serialize)]
pub struct WheelTest {
    pub interpreter: Interpreter,
    pub is_skipped: bool,
    pub environment: PathBuf,
    pub requires: Vec<String>,
    pub command: Option<Vec<String>>,
    /// In place of `command`.
    pub shell: Option<ShellTest>,
}

impl Cell {
    /// `has_siblings` says that the flavour is built for other interpreters too.
    pub fn new(
        project: &Project,
        selection: &Selection,
        flavour: &Arc<Flavour>,
        interpreter: &Interpreter,
        has_siblings: bool,
    ) -> Result<Self> {
        let python = BuildEnvironment::python_in(&flavour.tree.environment(&interpreter.name()));
        let mut placeholders = with_python(&flavour.placeholders, interpreter, python);
        let (mut variables, written) = (selection.variables.clone(), flavour.layer.build.or_default());
        let cibuildwheel = cibuildwheel::Settings::of(project, &flavour.platform, interpreter)?;
        let mut flags = selection.flags.clone();
        let mut shell = None;
        let mut commands = Commands::default();
        if let Some(settings) = &cibuildwheel {
            let answers = settings.set_variables(flavour, &mut variables)?;
            commands = settings.commands(&variables, answers);
            shell = settings.test(&variables)?;
            settings.configure(flavour, &mut flags, &mut variables)?;
            placeholders = placeholders.with_variables(&variables);
        }
        for (name, text) in
            Vec::from_iter(written.env.entries().filter(|(name, _)| variables.get(name).is_none()))
        {
            variables.extend([(
                name,
                placeholders.fill(text).map_err(|error| project.file.point_at(error, name))?,
            )]);
            placeholders = placeholders.with_variables(&variables);
        }
        secrets::learn_variables(&variables);
        let overridden = flavour.manylinux.as_ref().and_then(|toolchain| toolchain.apply(&mut variables));
        let (flags, cache_dir, placeholders) = (&flags, &*selection.cache_dir, &placeholders);
        let request = Request {
            project,
            flags,
            flavour,
            interpreter,
            has_siblings,
            variables,
            placeholders,
            cache_dir,
        };

        let chosen = backend::for_layer(project, &flavour.layer);
        let planned = chosen.plan(request.clone(), layout::wheel(&request)?);
        let (mut build, wheel) = match (backend::check_keys(project, &flavour.layer, flags), planned) {
            (Err(error), Ok((mut build, wheel))) if build.builder.is_none() => {
                build.warnings.push(error);
                (build, wheel)
            }
            (keys, planned) => keys.and(planned)?,
        };
        wheel.layout.check()?;
        build.warnings.extend(overridden);
        let (mut libraries, mut test) = (layout::libraries(&request, &build.variables)?, test(&request)?);
        if selection.hook.is_some() {
            libraries.platform_tag = None;
        }
        if let Some(command) = &commands.before_build
            && commands.shares_environment
        {
            build.requirements.packages.extend(installers(&[command]));
        }
        if let Some(settings) = cibuildwheel {
            settings.add_repair(flavour, &build.variables, &mut libraries);
            libraries.check(&flavour.platform)?;
            libraries.demanded_tag(&flavour.platform, interpreter.musl)?;
            build.warnings.extend(settings.build.warnings);
            test.is_skipped |= !settings.build.is_tested;
            test.shell = shell.filter(|_| test.command.is_none());
        }
        let command =
            |text| placeholders.command(text).map_err(|error| project.file.point_at(error, "prepare:"));
        let copy_to = placeholders.paths(flavour.layer.runtime.or_default().copy_to.items())?;
        let prefix = if flavour.is_named { format!("{}/", flavour.name) } else { String::new() };
        Ok(Self {
            id: prefix + &interpreter.name(),
            flavour: flavour.clone(),
            interpreter: interpreter.clone(),
            prepare: project.file.recipe.prepare.items().iter().map(command).collect::<Result<_>>()?,
            intent: intent(&request, selection, &build),
            guard: guard(&request)?,
            libraries: Libraries { settings: libraries, copy_to },
            requires: requires(&request)?,
            sdk: layout::sdk(&request)?,
            tests: vec![test],
            commands,
            is_editable: selection.hook == Some(Hook::Editable),
            backend: chosen.name(),
            build,
            wheel,
        })
    }

    /// The same cell with the paths of another tree. Its tests stay where they were.
    pub fn in_tree(&self, tree: &Tree, project: &Project, selection: &Selection) -> Result<Self> {
        let placeholders = self.flavour.placeholders.clone().with("build", tree.build());
        let flavour = Arc::new(Flavour { tree: tree.clone(), placeholders, ..(*self.flavour).clone() });
        Ok(Self {
            tests: self.tests.clone(),
            ..Self::new(project, selection, &flavour, &self.interpreter, true)?
        })
    }

    /// uv, with what the cell's own variables tell pip or uv about its build requirements.
    pub fn uv_for_build(&self, uv: &Uv) -> Uv {
        uv.with_settings(&self.build.variables, &self.commands.folder).for_build()
    }

    /// cibuildwheel runs the commands in `environment` again after `before-all`, but a plan is made only once.
    pub fn check_answers(&self, project: &Project, selection: &Selection) -> Result<()> {
        if self.commands.before_all.is_none() || self.commands.answers.is_empty() {
            return Ok(());
        }
        let settings = cibuildwheel::Settings::of(project, &self.flavour.platform, &self.interpreter)?;
        let settings = settings.expect("only those settings have such commands");
        let answers = settings.set_variables(&self.flavour, &mut selection.variables.clone())?;
        for (earlier, now) in std::iter::zip(&self.commands.answers, answers) {
            let is_always_new = ["date", "mktemp"].iter().any(|program| now.command.starts_with(program));
            if now != *earlier && !is_always_new {
                let problem =
                    format!("`before-all` has changed the value of {} in `environment`", now.variable);
                return Err(Error::input(problem).hint("run again, now that its work is done"));
            }
        }
        Ok(())
    }

    /// What `runtime.bundle` names, as this machine has it.
    pub fn declared_libraries(&self) -> Vec<bundle::Known> {
        bundle::survey(&self.libraries.settings, &self.flavour.platform)
    }

    /// The platform part of its wheel's tag, unless only the binaries can tell.
    pub fn platform_tag(&self) -> Option<String> {
        let platform = &self.flavour.platform;
        let demanded = self.libraries.settings.demanded_tag(platform, self.interpreter.musl).ok()?;
        if self.wheel.purelib {
            Some("any".to_owned())
        } else {
            demanded.or((platform.os == Os::Windows).then(|| platform.name()))
        }
    }

    /// The name of its interpreter, and so of its files in the tree.
    pub fn python(&self) -> String {
        self.interpreter.name()
    }
}

fn with_python(placeholders: &Placeholders, interpreter: &Interpreter, python: PathBuf) -> Placeholders {
    placeholders.with("python", python).with("python.version", format!("3.{}", interpreter.minor))
}

fn intent(
    Request { project, flags, flavour, .. }: &Request,
    selection: &Selection,
    build: &BuildPlan,
) -> Intent {
    let (written, py_api) = (flavour.layer.build.or_default(), flavour.layer.wheel.or_default().py_api);
    let per_python = written.env.entries().filter(|(_, text)| text.to_string().contains("${python"));
    let per_python = per_python.map(|(name, _)| name).filter(|it| selection.variables.get(it).is_none());
    let per_python = Vec::from_iter(per_python.chain([cibuildwheel::IDENTIFIER]));
    let variables = VariableDigests::new(
        build.variables.texts().filter(|(name, _)| !per_python.contains(&name.as_str())),
    );
    let pyproject = (&build.written, &project.pyproject.build_system);
    let inherited = VariableDigests::new(selection.variables.texts());
    Intent { key: key(&(&written, py_api, &flavour.gpu, pyproject, flags, inherited)), variables }
}

fn requires(Request { project, flavour, placeholders, .. }: &Request) -> Result<Vec<String>> {
    let requires = placeholders.fill_all(flavour.layer.wheel.or_default().requires.items())?;
    for text in &requires {
        Requirement::parse(text).map_err(|error| project.file.point_at(error, text))?;
        if secrets::mask_addresses(text) != *text {
            let error = Error::input(format!("`wheel.requires` would publish the credentials in {text}"));
            return Err(error.hint("leave them out: an installer takes them from .netrc or the keyring"));
        }
    }
    Ok(requires)
}

fn guard(Request { project, flavour, placeholders, .. }: &Request) -> Result<Policy> {
    let written = flavour.layer.guard.or_default();
    let mut core = Vec::new();
    for text in written.core.items() {
        let (folder, pattern) = placeholders.glob(text)?.unwrap_or((placeholders.path(text)?, String::new()));
        let glob = format!("{}/{pattern}", globset::escape(&slashed(&folder)));
        // A folder stands for all that is in it.
        core.extend(["", "/**"].map(|inside| format!("{}{inside}", glob.trim_end_matches('/'))));
    }
    let (on_core, on_other) = (written.on_core.get().copied(), written.on_other.get().copied());
    let policy = Policy::new(core, on_core.unwrap_or(Level::Error), on_other.unwrap_or(Level::Warn));
    policy.map_err(|error| project.file.point_at(error, "core:"))
}

fn test(Request { project, flavour, interpreter, placeholders, .. }: &Request) -> Result<WheelTest> {
    let (written, environment) = (flavour.layer.test.or_default(), flavour.tree.root.join("test"));
    let placeholders = with_python(placeholders, interpreter, Environment::python_in(&environment));
    let command = written.command.get().map(|text| placeholders.command(text)).transpose();
    let command = command.map_err(|error| project.file.point_at(error, "command:"))?;
    // The tests wait for the library wheel, and so for all cells. By then the tree holds only the last cell's build.
    let build = flavour.tree.build();
    let uses_tree = command.iter().flatten().any(|word| word.contains(&*build.to_string_lossy()));
    if flavour.library_wheel.is_some() && uses_tree {
        let error = Error::input("with `wheel.library-wheel`, a test cannot use ${build}");
        return Err(project
            .file
            .point_at(error.hint("ship what it needs, or run it another way"), "command:"));
    }
    let requires = placeholders.fill_all(written.requires.items())?;
    requires.iter().try_for_each(|text| check_requirement(text))?;
    let (interpreter, is_skipped) = ((*interpreter).clone(), written.skip.or_default());
    Ok(WheelTest { interpreter, is_skipped, environment, requires, command, shell: None })
}

/// Leaves one of a flavour's cells for each wheel: the oldest interpreter builds it, and the others only test it.
pub fn share_wheels(cells: Vec<Cell>) -> Result<Vec<Cell>> {
    let mut kept: Vec<Cell> = Vec::new();
    for mut cell in cells {
        let shares = |other: &Cell| cell.wheel.tag.is_same_wheel(&other.wheel.tag);
        match kept.iter_mut().find(|other| shares(other) || other.python() == cell.python()) {
            None => kept.push(cell),
            Some(other) if cell.wheel.tag.is_shared && shares(other) => {
                if cell.interpreter.version < other.interpreter.version {
                    std::mem::swap(other, &mut cell);
                }
                other.tests.append(&mut cell.tests);
            }
            Some(other) => {
                let [first, second] =
                    [&other.interpreter, &cell.interpreter].map(|it| it.executable.display());
                return Err(Error::input(format!("{first} and {second} would give the same wheel"))
                    .hint("name only one of them"));
            }
        }
    }
    // A wheel of the project's own backend may do for all that follow, but only one from a CPython with the GIL.
    kept.sort_by_key(|cell| cell.build.makes_wheel && !cell.interpreter.is_usual_cpython());
    Ok(kept)
}
