//! Runs a wheel's test as cibuildwheel does.

use std::path::Path;

use walkdir::WalkDir;

use crate::audit::finding;
use crate::error::{Error, Result};
use crate::plan::{ShellTest, installers};
use crate::project::cibuildwheel::{fill, refuse_managers};
use crate::python::Environment;
use crate::system::process::{Log, Process};
use crate::system::variables::Variables;
use crate::uv::Uv;
use crate::wheel::Metadata;

/// An installer only mentions an extra that the wheel lacks, and the test then fails for a missing package.
pub fn check_extras(test: &ShellTest, metadata: &Metadata) -> Option<Error> {
    let unknown = test.extras.iter().filter(|extra| !metadata.has_extra(extra)).cloned();
    let cure = "correct the name, or add it to [project.optional-dependencies]";
    finding("cibuildwheel's `test-extras` names extras that the wheel does not have", unknown, cure)
}

/// Readies an empty environment, and installs the `wheels`. The last of them is the one that is tested.
pub fn install(
    test: &ShellTest,
    environment: &Environment,
    wheels: &[String],
    uv: &Uv,
    log: &Log,
) -> Result<()> {
    let uv = &uv.with_settings(&Variables::from_iter(test.variables.iter().cloned()), &test.folder);
    environment.install(
        uv,
        &installers(&[test.before.as_deref().unwrap_or_default(), &test.command]),
        log,
    )?;
    if let Some(command) = &test.before {
        let mut variables = Variables::current();
        variables.extend(test.variables.iter().cloned());
        let _refusals = refuse_managers(&mut variables)?;
        let path = environment.prepend_bin(variables.path("PATH").as_deref().map(Path::as_os_str));
        let before = shell(test, environment, command).env("PATH", path).current_dir(&test.folder);
        before.run(log).map_err(|error| error.context("cibuildwheel's `before-test` failed"))?;
    }
    let mut wheels = wheels.to_vec();
    if !test.extras.is_empty()
        && let Some(wheel) = wheels.last_mut()
    {
        *wheel += &format!("[{}]", test.extras.join(","));
    }
    environment.install(uv, &wheels, log)?;
    if test.requires.is_empty() {
        return Ok(());
    }
    let install = environment.installer(uv).args(&test.requires).current_dir(&test.folder);
    install.run(log).map_err(|error| error.context("cannot install cibuildwheel's `test-requires`"))
}

/// `empty` is a new folder, which gets the copies of `test-sources`.
pub fn run(test: &ShellTest, environment: &Environment, wheel: &Path, empty: &Path, log: &Log) -> Result<()> {
    for source in &test.sources {
        for entry in WalkDir::new(test.folder.join(source)).follow_links(true) {
            let entry = entry?;
            let Ok(inside) = entry.path().strip_prefix(&test.folder) else { continue };
            if entry.file_type().is_file() && !inside.starts_with("..") {
                let copy = empty.join(inside);
                fs_err::create_dir_all(copy.parent().unwrap_or(empty))?;
                fs_err::copy(entry.path(), copy)?;
            }
        }
    }
    shell(test, environment, &fill(&test.command, "wheel", wheel)).current_dir(empty).run(log)
}

fn shell(test: &ShellTest, environment: &Environment, command: &str) -> Process {
    let path = test.variables.iter().find(|(name, _)| name == "PATH").map(|(_, path)| path.as_ref());
    let shell = Process::shell(command).envs(environment.variables()).envs(test.variables.iter().cloned());
    shell.envs(path.map(|path| ("PATH", environment.prepend_bin(Some(path)))))
}
