//! Tests a wheel as its users will meet it: installed in a fresh environment, away from the sources.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use super::pack::Packed;
use super::shell_test;
use super::task::Task;
use crate::audit::{Report, entry_points};
use crate::backend::Flavour;
use crate::bundle;
use crate::error::{Error, Result};
use crate::event::{self, Step};
use crate::plan::WheelTest;
use crate::python::{
    EntryPoint, Environment, Installed, Wine, WineEnvironment, import_modules, load_entry_points,
    missing_module,
};
use crate::system::files::{name_of, remove_folder};
use crate::system::process::Log;
use crate::uv::Uv;
use crate::wheel::{Members, Metadata, ZipReader};

/// The services of a test.
pub struct TestStep<'a> {
    pub uv: &'a Uv,
    pub cache_dir: &'a Path,
}

/// One wheel under test, and what its tests on all interpreters share. A build may have made it, or another machine.
pub struct WheelUnderTest<'a> {
    /// How messages name it.
    pub id: &'a str,
    pub flavour: &'a Flavour,
    pub wheel: &'a Path,
    pub library_wheel: Option<&'a Path>,
    pub metadata: &'a Metadata,
    /// What is to be imported.
    pub modules: &'a [String],
    pub libraries: &'a bundle::Outcome,
    /// Whether a module may need a package that the wheel does not declare.
    pub may_import_undeclared: bool,
    pub log: &'a Log<'a>,
}

/// The tests of one wheel, under way.
struct Testing<'a> {
    subject: &'a WheelUnderTest<'a>,
    step: &'a TestStep<'a>,
    members: Members,
    entry_points: Vec<EntryPoint>,
    /// For a Windows wheel on Linux.
    wine: Option<Wine>,
}

/// How far one test has come. It is kept when the test fails.
#[derive(Default)]
struct Progress {
    /// How many of the wheel's modules could not be imported, for want of a package that the wheel need not bring.
    excused_modules: usize,
    is_imported: bool,
}

impl TestStep<'_> {
    /// Returns the interpreters that the wheel passed on: all, unless this machine cannot run it.
    pub fn run(&self, task: &Task, packed: &Packed, library_wheel: Option<&Path>) -> Result<Vec<String>> {
        let Packed { file: wheel, origin, .. } = packed;
        let subject = WheelUnderTest {
            id: &task.cell.id,
            flavour: &task.cell.flavour,
            wheel,
            library_wheel,
            metadata: &origin.identity.metadata,
            modules: &origin.modules,
            libraries: &origin.libraries,
            may_import_undeclared: task.cell.build.may_import_undeclared(),
            log: &task.log,
        };
        self.test(&subject, origin.identity.tests.iter().copied())
    }

    /// The same for any wheel.
    pub fn test<'t>(
        &self,
        subject: &WheelUnderTest,
        tests: impl Iterator<Item = &'t WheelTest>,
    ) -> Result<Vec<String>> {
        let platform = &subject.flavour.platform;
        let mut wine = None;
        if !platform.runs_here() && !platform.is_emulated() {
            match Wine::find(platform, self.cache_dir, subject.log)? {
                Ok(found) => wine = Some(found),
                Err(lack) => {
                    subject.note_untested(&lack);
                    return Ok(Vec::new());
                }
            }
        }
        // The entries that are not valid were refused in the plan, or are not for loading.
        let entry_points =
            entry_points::parse(&dist_info_text(subject.wheel, "entry_points.txt")?, &mut Report::default());
        let members = Members::of(subject.wheel)?;
        Testing { subject, step: self, members, entry_points, wine }.test_on_all(tests)
    }
}

impl WheelUnderTest<'_> {
    fn note_untested(&self, reason: &str) {
        self.log.observer.note(&format!("{}: not tested, because {reason}", self.id));
    }

    fn warn(&self, warning: &Error) {
        self.log.observer.warn(warning);
    }
}

impl Testing<'_> {
    fn test_on_all<'t>(&self, tests: impl Iterator<Item = &'t WheelTest>) -> Result<Vec<String>> {
        let WheelUnderTest { id, wheel, modules, libraries, log, .. } = *self.subject;
        // The wheel counts on its users to have these.
        let undeclared = libraries.provided.iter().filter(|library| !library.is_declared);
        let undeclared = BTreeSet::from_iter(
            undeclared.map(|library| format!("{}=={}", library.distribution, library.version)),
        );
        let mut tested_on = Vec::new();
        for test in tests.filter(|test| !test.is_skipped) {
            self.warn_of_shell_test(test);
            let mut test = WheelTest::clone(test);
            test.requires.extend(undeclared.iter().cloned());
            let python = test.interpreter.name();
            let mut progress = Progress::default();
            if let Err(error) =
                event::step(log.observer, id, Step::Test, || self.test_on(&test, &mut progress))
            {
                // Code that only probes for the driver may say so, and fail a test for another reason.
                if libraries.wants_driver(&error) && (!progress.is_imported || libraries.links_driver()) {
                    self.subject.note_untested("this machine has no GPU driver");
                    break;
                }
                let problem = format!("the wheel of {id} failed its test on Python {python}");
                return Err(error.context(problem).detail(format!("wheel: {}", wheel.display())));
            }
            let has_command = test.command.is_some() || test.shell.is_some();
            let are_all_excused = !modules.is_empty() && progress.excused_modules == modules.len();
            if has_command || !are_all_excused {
                tested_on.push(python);
            }
        }
        Ok(tested_on)
    }

    /// Warns of the parts of cibuildwheel's test that will not work.
    fn warn_of_shell_test(&self, test: &WheelTest) {
        let Some(shell) = &test.shell else { return };
        if self.wine.is_some() {
            let warning = Error::input("cibuildwheel's `test-command` cannot run under Wine")
                .hint("only the import is tested; a recipe's `test.command` would run there");
            self.subject.warn(&warning);
        }
        if let Some(warning) = shell_test::check_extras(shell, self.subject.metadata) {
            self.subject.warn(&warning);
        }
    }

    /// Installs the wheel for one interpreter, imports it, and runs the test's command.
    fn test_on(&self, test: &WheelTest, progress: &mut Progress) -> Result<()> {
        let WheelUnderTest { wheel, log, .. } = *self.subject;
        let uv = self.step.uv;
        let WheelTest { interpreter, environment: root, requires, command, shell, .. } = test;
        let empty = tempfile::Builder::new().prefix("whlfactory-test-").tempdir()?;
        let program = command.iter().flatten().next();
        let as_argument = |file: &Path| file.to_string_lossy().into_owned();
        let library_wheel = Vec::from_iter(self.subject.library_wheel.map(as_argument));
        let wheels = [&library_wheel[..], &[as_argument(wheel)]].concat();
        let process = match (&self.wine, shell) {
            (None, None) => {
                let packages = [&wheels[..], requires].concat();
                let environment = self.environment(test, &packages)?;
                self.load(&environment, empty.path(), progress)?;
                program.map(|program| environment.process(program))
            }
            (None, Some(shell)) => {
                let environment = self.environment(test, requires)?;
                shell_test::install(shell, &environment, &wheels, uv, log)?;
                self.load(&environment, empty.path(), progress)?;
                progress.is_imported = true;
                shell_test::run(shell, &environment, wheel, empty.path(), log)?;
                None
            }
            (Some(wine), _) => {
                let packages = [&library_wheel[..], requires].concat();
                let environment =
                    WineEnvironment::create(wine, uv, interpreter, root, wheel, &packages, log)?;
                self.load(&environment, empty.path(), progress)?;
                program.map(|program| environment.process(program)).transpose()?
            }
        };
        progress.is_imported = true;
        if let Some(process) = process {
            let command = process.args(command.iter().flatten().skip(1)).current_dir(empty.path());
            command.run(log).map_err(explain_missing_program)?;
        }
        // The environment holds a second copy of every bundled library.
        remove_folder(root)
    }

    /// A new environment for a test, with these packages.
    fn environment(&self, test: &WheelTest, packages: &[String]) -> Result<Environment> {
        let WheelUnderTest { flavour, log, .. } = *self.subject;
        let TestStep { uv, cache_dir } = *self.step;
        let environment = flavour.environment(uv, &test.interpreter, &test.environment, log)?;
        if flavour.emulation.is_some() {
            environment.share_bytecode(cache_dir)?;
        }
        environment.install(uv, packages, log)?;
        Ok(environment)
    }

    /// Imports the wheel's modules from an empty `folder`, and loads its entry points.
    fn load(&self, environment: &dyn Installed, folder: &Path, progress: &mut Progress) -> Result<()> {
        let log = self.subject.log;
        let import = |module: &str| import_modules(environment, &[module.to_owned()], folder, log);
        for module in self.subject.modules {
            let Err(error) = import(module) else { continue };
            // A project that has no recipe may ship its own tests, a part that needs an extra, or a speed-up for
            // another distribution.
            let Some(missing) = missing_module(&error) else { return Err(error) };
            let package = module.split('.').next().unwrap_or(module);
            let is_excused = self.subject.may_import_undeclared
                && !self.members.would_hold(&missing)
                && (!self.members.is_regular_package(package) || import(package).is_ok());
            if !is_excused {
                return Err(error);
            }
            let warning = Error::step(format!("{module} was not tested, since it needs {missing}"));
            self.subject.warn(&warning.hint("to test it, add that to `test.requires`"));
            progress.excused_modules += 1;
        }
        let has_extras = self.subject.metadata.all("Provides-Extra").next().is_some();
        if let Some(warning) = load_entry_points(environment, &self.entry_points, has_extras, log)?
            && !self.subject.libraries.wants_driver(&warning)
        {
            self.subject.warn(&warning);
        }
        Ok(())
    }
}

fn explain_missing_program(error: Error) -> Error {
    if error.details.is_empty() && error.message.starts_with("cannot run") {
        return Error::step(error.message).hint("list the package that provides it in `test.requires`");
    }
    error
}

/// Empty if the wheel has no such file.
pub fn dist_info_text(wheel: &Path, file: &str) -> Result<String> {
    let mut archive = ZipReader::open(wheel)?;
    let stem = Vec::from_iter(name_of(wheel).split('-').take(2)).join("-");
    let mut text = Vec::new();
    if let Some(member) = archive.member(&format!("{stem}.dist-info/{file}")) {
        archive.reader(&member)?.read_to_end(&mut text)?;
    }
    Ok(String::from_utf8_lossy(&text).into_owned())
}
