//! One flavour on one interpreter, with every setting resolved.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use super::cibuildwheel::{self, CibwCell, Commands, ShellTest, installers};
use super::layout;
use super::selection::{Hook, Selection};
use crate::backend::{self, Backend, BuildPlan, Flavour, Outside, Request, WheelPlan};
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
use crate::system::variables::Variables;
use crate::tree::Tree;
use crate::uv::Uv;
use crate::wheel::Requirement;

/// One wheel to make.
#[derive(Serialize)]
pub struct Cell {
    /// `cpu/3.11`, or `3.11` in a project with no flavours. A platform such as `manylinux_s390x/` may come first.
    pub id: String,
    pub flavour: Arc<Flavour>,
    pub interpreter: Interpreter,
    pub prepare: Vec<Vec<String>>,
    pub commands: Commands,
    /// The name of its backend.
    pub backend: &'static str,
    pub build: BuildPlan,
    pub outside: Outside,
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
    pub settings: bundle::LibrarySettings,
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
        let mut variables = selection.variables.clone();
        let mut flags = selection.flags.clone();
        let mut commands = Commands::default();
        let mut shell_test = None;
        let cibuildwheel = CibwCell::of(project, &flavour.platform, interpreter)?;
        if let Some(settings) = &cibuildwheel {
            let answers = settings.set_variables(flavour, &mut variables)?;
            commands = settings.commands(&variables, answers);
            shell_test = settings.test(&variables)?;
            settings.configure(flavour, &mut flags, &mut variables)?;
            placeholders = placeholders.with_variables(&variables);
        }
        let placeholders = add_recipe_variables(project, flavour, placeholders, &mut variables)?;
        secrets::learn_variables(&variables);
        flavour.offer_debug_symbols(&mut variables);
        let overridden = flavour.offer_compilers(&mut variables);
        let request = Request {
            project,
            flags: &flags,
            flavour,
            interpreter,
            has_siblings,
            variables,
            placeholders: &placeholders,
            cache_dir: &selection.cache_dir,
        };

        let chosen = backend::for_layer(project, &flavour.layer);
        let (mut build, wheel) = ask_backend(chosen, &request)?;
        build.warnings.extend(overridden);
        if let Some(command) = &commands.before_build
            && commands.shares_environment
        {
            build.requirements.packages.extend(installers(&[command]));
        }
        let outside = Outside::plan(chosen, &request, &mut build)?;
        let mut libraries = layout::libraries(&request, &build.variables)?;
        libraries.search.extend(outside.packages.iter().map(|packages| packages.prefix().root));
        if selection.hook.is_some() {
            libraries.platform_tag = None;
        }
        let mut test = test(project, flavour, interpreter, &placeholders)?;
        if let Some(settings) = cibuildwheel {
            settings.add_repair(flavour, &build.variables, &mut libraries);
            libraries.check(&flavour.platform)?;
            libraries.demanded_tag(&flavour.platform, interpreter.musl)?;
            test.follow_cibuildwheel(&settings, shell_test);
            build.warnings.extend(settings.build.warnings);
        }
        let copy_to = placeholders.paths(flavour.layer.runtime.or_default().copy_to.items())?;
        Ok(Self {
            id: id(selection, flavour, interpreter),
            flavour: flavour.clone(),
            interpreter: interpreter.clone(),
            prepare: prepare(&request)?,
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
            outside,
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
        let settings = CibwCell::of(project, &self.flavour.platform, &self.interpreter)?;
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
        } else if demanded.is_none() && platform.os == Os::Windows {
            Some(platform.name())
        } else {
            demanded
        }
    }

    /// The name of its interpreter, and so of its files in the tree.
    pub fn python(&self) -> String {
        self.interpreter.name()
    }
}

impl WheelTest {
    /// A flavour's test, planned with no compiler, toolkit or backend.
    pub(super) fn alone(
        project: &Project,
        selection: &Selection,
        flavour: &Flavour,
        interpreter: &Interpreter,
    ) -> Result<Self> {
        let mut variables = selection.variables.clone();
        let cibuildwheel = CibwCell::of(project, &flavour.platform, interpreter)?;
        let mut shell_test = None;
        if let Some(settings) = &cibuildwheel {
            settings.set_variables(flavour, &mut variables)?;
            shell_test = settings.test(&variables)?;
        }
        let placeholders = with_python(&flavour.placeholders, interpreter, interpreter.executable.clone());
        let placeholders =
            add_recipe_variables(project, flavour, placeholders.with_variables(&variables), &mut variables)?;
        secrets::learn_variables(&variables);
        let mut test = test(project, flavour, interpreter, &placeholders)?;
        if let Some(settings) = &cibuildwheel {
            test.follow_cibuildwheel(settings, shell_test);
        }
        Ok(test)
    }

    /// The recipe's own command beats cibuildwheel's.
    fn follow_cibuildwheel(&mut self, settings: &CibwCell, shell_test: Option<ShellTest>) {
        self.is_skipped |= !settings.build.is_tested;
        if self.command.is_none() {
            self.shell = shell_test;
        }
    }

    /// Whether its command names something in the flavour's build folder.
    pub fn uses_build_folder(&self, flavour: &Flavour) -> bool {
        let build = flavour.tree.build();
        self.command.iter().flatten().any(|word| word.contains(&*build.to_string_lossy()))
    }
}

fn id(selection: &Selection, flavour: &Flavour, interpreter: &Interpreter) -> String {
    let mut parts = Vec::new();
    if flavour.platform.libc.is_some()
        || selection.has_several_platforms() && !selection.has_implied_platforms
    {
        parts.push(flavour.platform.name());
    }
    if flavour.is_named {
        parts.push(flavour.name.clone());
    }
    parts.push(interpreter.name());
    parts.join("/")
}

fn with_python(placeholders: &Placeholders, interpreter: &Interpreter, python: PathBuf) -> Placeholders {
    placeholders.with("python", python).with("python.version", format!("3.{}", interpreter.minor))
}

/// Sets the variables of `build.env` that are not set yet. Each may name those before it, and so may the placeholders
/// that come back.
fn add_recipe_variables(
    project: &Project,
    flavour: &Flavour,
    mut placeholders: Placeholders,
    variables: &mut Variables,
) -> Result<Placeholders> {
    let written = flavour.layer.build.or_default();
    let unset = Vec::from_iter(written.env.entries().filter(|(name, _)| variables.get(name).is_none()));
    for (name, text) in unset {
        let value = placeholders.fill(text).map_err(|error| project.file.point_at(error, name))?;
        variables.extend([(name, value)]);
        placeholders = placeholders.with_variables(variables);
    }
    Ok(placeholders)
}

/// The backend's part of the plan. Another backend's key is an error, unless the cell compiles nothing.
fn ask_backend(chosen: &dyn Backend, request: &Request) -> Result<(BuildPlan, WheelPlan)> {
    let Request { project, flags, flavour, .. } = request;
    let planned = chosen.plan(request.clone(), layout::wheel(request)?);
    let (build, wheel) = match (backend::check_keys(project, &flavour.layer, flags), planned) {
        (Ok(()), planned) => planned?,
        (Err(foreign_key), Ok((mut build, wheel))) if build.builder.is_none() => {
            build.warnings.push(foreign_key);
            (build, wheel)
        }
        (Err(foreign_key), _) => return Err(foreign_key),
    };
    wheel.layout.check()?;
    Ok((build, wheel))
}

fn prepare(Request { project, placeholders, .. }: &Request) -> Result<Vec<Vec<String>>> {
    let commands = project.file.recipe.prepare.items().iter().map(|text| placeholders.command(text));
    commands.collect::<Result<_>>().map_err(|error| project.file.point_at(error, "prepare:"))
}

fn intent(request: &Request, selection: &Selection, build: &BuildPlan) -> Intent {
    let Request { project, flags, flavour, .. } = request;
    let written = flavour.layer.build.or_default();
    let mut per_python = vec![cibuildwheel::IDENTIFIER];
    for (name, text) in written.env.entries() {
        if text.to_string().contains("${python") && selection.variables.get(name).is_none() {
            per_python.push(name);
        }
    }
    let same_for_all = build.variables.texts().filter(|(name, _)| !per_python.contains(&name.as_str()));
    let variables = VariableDigests::new(same_for_all);

    let wheel = flavour.layer.wheel.or_default();
    let pyproject = (&build.written, &project.pyproject.build_system);
    let inherited = VariableDigests::new(selection.variables.texts());
    Intent {
        key: key(&(&written, (wheel.py_api, wheel.abi3), &flavour.gpu, pyproject, flags, inherited)),
        variables,
    }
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
    let on_core = written.on_core.get().copied().unwrap_or(Level::Error);
    let on_other = written.on_other.get().copied().unwrap_or(Level::Warn);
    Policy::new(core, on_core, on_other).map_err(|error| project.file.point_at(error, "core:"))
}

fn test(
    project: &Project,
    flavour: &Flavour,
    interpreter: &Interpreter,
    placeholders: &Placeholders,
) -> Result<WheelTest> {
    let written = flavour.layer.test.or_default();
    let environment = flavour.tree.root.join("test").join(interpreter.name());
    let placeholders = with_python(placeholders, interpreter, Environment::python_in(&environment));
    let command = written.command.get().map(|text| placeholders.command(text)).transpose();
    let command = command.map_err(|error| project.file.point_at(error, "command:"))?;
    let requires = placeholders.fill_all(written.requires.items())?;
    for text in &requires {
        check_requirement(text)?;
    }
    let test = WheelTest {
        interpreter: interpreter.clone(),
        is_skipped: written.skip.or_default(),
        environment,
        requires,
        command,
        shell: None,
    };
    // The tests wait for the library wheel, and so for all cells. By then the tree holds only the last cell's build.
    if flavour.library_wheel.is_some() && test.uses_build_folder(flavour) {
        let error = Error::input("with `wheel.library-wheel`, a test cannot use ${build}")
            .hint("ship what it needs, or run it another way");
        return Err(project.file.point_at(error, "command:"));
    }
    Ok(test)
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
                let first = other.interpreter.executable.display();
                let second = cell.interpreter.executable.display();
                return Err(Error::input(format!("{first} and {second} would give the same wheel"))
                    .hint("name only one of them"));
            }
        }
    }
    // A wheel of the project's own backend may do for all that follow, but only one from a CPython with the GIL.
    kept.sort_by_key(|cell| cell.build.chooses_tag() && !cell.interpreter.is_usual_cpython());
    Ok(kept)
}
