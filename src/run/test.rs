//! Tests a wheel as its users will meet it: installed in a fresh environment, away from the sources.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use super::pack::Packed;
use super::shell_test;
use super::task::Task;
use crate::audit::{Report, entry_points};
use crate::error::{Error, Result};
use crate::event::Step;
use crate::plan::WheelTest;
use crate::python::{
    Emulated, Emulator, Environment, Installed, import_modules, load_entry_points, missing_module,
};
use crate::system::process::Log;
use crate::uv::Uv;
use crate::wheel::Members;

/// The services of a test.
pub struct TestStep<'a> {
    pub uv: &'a Uv,
    pub cache_dir: &'a Path,
}

impl TestStep<'_> {
    /// Returns the interpreters that the wheel passed on: all, unless this machine cannot run it.
    pub fn run(&self, task: &Task, packed: &Packed, library_wheel: Option<&Path>) -> Result<Vec<String>> {
        let Packed { file: wheel, origin, .. } = packed;
        let wheels = Vec::from_iter(library_wheel.into_iter().chain([&**wheel]));
        let (Task { cell, log, .. }, platform, libraries) =
            (task, &task.cell.flavour.platform, &origin.libraries);
        let excuse = |reason: &str| log.observer.note(&format!("{}: not tested, because {reason}", cell.id));
        let find = || Emulator::find(platform, &origin.built.library_folders, self.cache_dir, log);
        let emulator = match (!platform.runs_here()).then(find).transpose()?.transpose() {
            Ok(emulator) => emulator,
            Err(lack) => {
                excuse(&lack);
                return Ok(Vec::new());
            }
        };
        // The entries that are not valid were refused in the plan, or are not for loading.
        let entries =
            entry_points::parse(&dist_info_text(wheel, "entry_points.txt")?, &mut Report::default());
        let has_extras = dist_info_text(wheel, "METADATA")?.contains("\nProvides-Extra:");
        let members = Members::of(wheel)?;
        let excused = std::cell::Cell::new(0);
        let load = |environment: &dyn Installed, folder: &Path| {
            let import = |module: &str| import_modules(environment, &[module.to_owned()], folder, log);
            for module in &origin.modules {
                let Err(error) = import(module) else { continue };
                // A project that has no recipe may ship its own tests, a part that needs an extra, or a speed-up for
                // another distribution.
                let Some(missing) = missing_module(&error) else { return Err(error) };
                let package = module.split('.').next().unwrap_or(module);
                let is_excused = cell.build.makes_wheel
                    && !members.would_hold(&missing)
                    && (!members.is_regular_package(package) || import(package).is_ok());
                if !is_excused {
                    return Err(error);
                }
                let warning = Error::step(format!("{module} was not tested, since it needs {missing}"));
                task.warn(&warning.hint("to test it, add that to `test.requires`"));
                excused.set(excused.get() + 1);
            }
            let warning = load_entry_points(environment, &entries, has_extras, log)?;
            warning.filter(|warning| !libraries.wants_driver(warning)).inspect(|warning| task.warn(warning));
            Ok(())
        };
        let mut tested_on = Vec::new();
        // The wheel counts on its users to have these.
        let undeclared = libraries.provided.iter().filter(|it| !it.is_declared);
        let undeclared =
            BTreeSet::from_iter(undeclared.map(|it| format!("{}=={}", it.distribution, it.version)));
        for test in origin.identity.tests.iter().filter(|test| !test.is_skipped) {
            if test.shell.is_some() && emulator.is_some() {
                let warning = Error::input("cibuildwheel's `test-command` cannot run under an emulator");
                task.warn(
                    &warning.hint("only the import is tested; a recipe's `test.command` would run there"),
                );
            }
            if let Some(shell) = &test.shell {
                shell_test::check_extras(shell, &origin.identity.metadata)
                    .inspect(|warning| task.warn(warning));
            }
            let test = &WheelTest {
                requires: test.requires.iter().chain(&undeclared).cloned().collect(),
                ..(*test).clone()
            };
            let python = test.interpreter.name();
            let mut is_imported = false;
            let attempt = || run(test, &wheels, &load, emulator.as_ref(), self.uv, log, &mut is_imported);
            let outcome = task.step(Step::Test, attempt);
            let has_command = test.command.is_some() || test.shell.is_some();
            let none_imported = excused.take() == origin.modules.len() && !origin.modules.is_empty();
            match outcome {
                Ok(()) if none_imported && !has_command => {}
                Ok(()) => tested_on.push(python),
                // Code that only probes for the driver may say so, and fail a test for another reason.
                Err(error)
                    if libraries.wants_driver(&error) && (!is_imported || libraries.links_driver()) =>
                {
                    excuse("this machine has no GPU driver");
                    break;
                }
                Err(error) => {
                    let error =
                        error.context(format!("the wheel of {} failed its test on Python {python}", cell.id));
                    return Err(error.detail(format!("wheel: {}", wheel.display())));
                }
            }
        }
        Ok(tested_on)
    }
}

/// The last of the `wheels` is the one that is tested.
fn run(
    test: &WheelTest,
    wheels: &[&Path],
    load: &dyn Fn(&dyn Installed, &Path) -> Result<()>,
    emulator: Option<&Emulator>,
    uv: &Uv,
    log: &Log,
    is_imported: &mut bool,
) -> Result<()> {
    let WheelTest { interpreter, environment: root, requires, command, shell, .. } = test;
    let empty = tempfile::Builder::new().prefix("whlfactory-test-").tempdir()?;
    let (program, wheel) = (command.iter().flatten().next(), wheels[wheels.len() - 1]);
    let files = Vec::from_iter(wheels.iter().map(|wheel| wheel.to_string_lossy().into_owned()));
    let load = |environment: &dyn Installed| load(environment, empty.path());
    let process = match (emulator, shell) {
        (None, None) => {
            let environment =
                Environment::create(uv, interpreter, root, &[&files[..], requires].concat(), log)?;
            load(&environment)?;
            program.map(|program| environment.process(program))
        }
        (None, Some(shell)) => {
            let environment = Environment::create(uv, interpreter, root, requires, log)?;
            shell_test::install(shell, &environment, &files, uv, log)?;
            load(&environment)?;
            *is_imported = true;
            shell_test::run(shell, &environment, wheel, empty.path(), log)?;
            None
        }
        (Some(emulator), _) => {
            let requires = [&files[..files.len() - 1], requires].concat();
            let environment = Emulated::create(emulator, uv, interpreter, root, wheel, &requires, log)?;
            load(&environment)?;
            program.map(|program| environment.process(program)).transpose()?
        }
    };
    *is_imported = true;
    if let Some(process) = process {
        let command = process.args(command.iter().flatten().skip(1)).current_dir(empty.path());
        command.run(log).map_err(|error| {
            match error.details.is_empty() && error.message.starts_with("cannot run") {
                true => {
                    Error::step(error.message).hint("list the package that provides it in `test.requires`")
                }
                false => error,
            }
        })?;
    }
    // It holds a second copy of every bundled library.
    crate::system::files::remove_folder(root)
}

/// Empty if the wheel has no such file.
pub fn dist_info_text(wheel: &Path, file: &str) -> Result<String> {
    let damaged = |error| Error::step(format!("cannot read {}: {error}", wheel.display()));
    let mut archive =
        zip::ZipArchive::new(std::io::BufReader::new(fs_err::File::open(wheel)?)).map_err(damaged)?;
    let stem = Vec::from_iter(crate::system::files::name_of(wheel).split('-').take(2)).join("-");
    let mut text = Vec::new();
    if let Some(index) = archive.index_for_name(&format!("{stem}.dist-info/{file}")) {
        archive.by_index(index).map_err(damaged)?.read_to_end(&mut text)?;
    }
    Ok(String::from_utf8_lossy(&text).into_owned())
}
