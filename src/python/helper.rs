//! An environment for a Python program that whlfactory itself calls, such as twine.

use std::path::Path;

use super::{Environment, Finder, Interpreter};
use crate::error::Result;
use crate::system::process::Log;
use crate::uv::Uv;

/// The Pythons to install it with, in order. The first is fetched if there is none.
const PYTHONS: [&str; 5] = ["3.13", "3.12", "3.14", "3.11", "3.10"];

pub fn helper_environment(
    uv: &Uv,
    folder: &Path,
    requirements: &[String],
    cache_dir: &Path,
    log: &Log,
) -> Result<Environment> {
    Environment::create(uv, &helper_python(uv, cache_dir, log)?, folder, requirements, log)
}

/// An interpreter of this machine that such programs support.
pub fn helper_python(uv: &Uv, cache_dir: &Path, log: &Log) -> Result<Interpreter> {
    let finder = Finder::new(&[], cache_dir);
    let found = PYTHONS.iter().find_map(|version| finder.find(&version.parse().ok()?).ok()?);
    match found {
        Some(python) => Ok(python),
        None => finder.fetch(&PYTHONS[0].parse()?, || Ok(uv.clone()), log),
    }
}
