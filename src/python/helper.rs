//! An environment for a Python program that whlfactory itself calls, such as twine.

use std::path::Path;

use super::finder::HELPERS;
use super::{Environment, Finder, Interpreter};
use crate::error::Result;
use crate::system::process::Log;
use crate::uv::Uv;

pub fn helper_environment(
    uv: &Uv,
    folder: &Path,
    requirements: &[String],
    cache_dir: &Path,
    log: &Log,
) -> Result<Environment> {
    let environment =
        Environment::create(uv, &helper_python(uv, cache_dir, log)?, folder, requirements, log)?;
    environment.share_bytecode(cache_dir)?;
    Ok(environment)
}

/// An interpreter of this machine that such programs support.
pub fn helper_python(uv: &Uv, cache_dir: &Path, log: &Log) -> Result<Interpreter> {
    let finder = Finder::new(&[], cache_dir);
    match finder.helper() {
        Some(python) => Ok(python),
        None => finder.fetch(&HELPERS[0].parse()?, || Ok(uv.clone()), log),
    }
}
