//! Tests a wheel as its users will meet it: installed in a fresh environment, away from the sources.

use std::path::Path;

use super::plan::Trial;
use crate::error::{Error, Result};
use crate::process::Log;
use crate::python::{Environment, import_modules};
use crate::uv::Uv;

pub fn run(trial: &Trial, wheel: &Path, modules: &[String], uv: &Uv, log: &Log) -> Result<()> {
    let requirements = [&[wheel.to_string_lossy().into_owned()], &trial.requires[..]].concat();
    let environment = Environment::create(uv, &trial.interpreter, &trial.environment, &requirements, log)?;
    let empty = tempfile::Builder::new().prefix("whlfactory-test-").tempdir()?;
    import_modules(&environment, modules, empty.path(), log)?;
    if let Some([program, arguments @ ..]) = trial.command.as_deref() {
        let command = environment.process(program).args(arguments).current_dir(empty.path());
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
    Ok(fs_err::remove_dir_all(&trial.environment)?)
}
