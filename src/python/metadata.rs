//! Asks a project's own build backend for its metadata, as PEP 517 describes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Environment, Installed, Interpreter};
use crate::error::{Error, Result};
use crate::system::files::remove_folder;
use crate::system::process::Log;
use crate::uv::Uv;

const LEGACY_BACKEND: &str = "setuptools.build_meta:__legacy__";
const LEGACY_REQUIREMENT: &str = "setuptools>=40.8";

/// `[build-system]` in `pyproject.toml`.
#[derive(Clone, Debug, Default)]
pub struct BuildSystem {
    pub requires: Vec<String>,
    pub backend: Option<String>,
    pub backend_path: Vec<String>,
}

/// Returns the dist-info folder, which is under `scratch`. The PATH in `variables` must have CMake and Ninja.
pub fn prepare_metadata(
    uv: &Uv,
    interpreter: &Interpreter,
    system: &BuildSystem,
    source: &Path,
    scratch: &Path,
    variables: &[(OsString, OsString)],
    log: &Log,
) -> Result<PathBuf> {
    let backend = system.backend.as_deref().unwrap_or(LEGACY_BACKEND);
    let mut requires = system.requires.clone();
    requires.extend(system.backend.is_none().then(|| LEGACY_REQUIREMENT.to_owned()));
    let environment = Environment::create(uv, interpreter, &scratch.join("venv"), &requires, log)?;
    let answers = std::path::absolute(scratch)?.join("answers");
    remove_folder(&answers)?;
    fs_err::create_dir(&answers)?;

    let path = variables.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
    let path = environment.prepend_bin(path.or_else(|| std::env::var_os("PATH")).as_deref());
    let ask = |question: &str| -> Result<String> {
        let hook = environment.script("hooks.py", include_str!("hooks.py"))?.current_dir(source);
        let hook = hook.envs(variables.iter().cloned()).env("PATH", &path);
        (hook.arg(question).arg(&answers).arg(backend).args(&system.backend_path).run(log))
            .and_then(|()| Ok(fs_err::read_to_string(answers.join(question))?))
            .map_err(|error| no_metadata(error, backend))
    };
    let more: Vec<String> =
        ask("requires")?.lines().filter(|line| !is_our_tool(line)).map(str::to_owned).collect();
    environment.install(uv, &more, log)?;
    Ok(answers.join(ask("metadata")?))
}

fn no_metadata(error: Error, backend: &str) -> Error {
    (error.context(format!("{backend} did not give the project's metadata")).into_input())
        .hint("mend the cause above, or write the dynamic fields out in [project]")
}

fn is_our_tool(requirement: &str) -> bool {
    let name = requirement.trim().split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next();
    name.is_some_and(|name| ["cmake", "ninja"].iter().any(|tool| name.eq_ignore_ascii_case(tool)))
}
