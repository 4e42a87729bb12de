//! Calls a project's own build backend, as PEP 517 describes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Environment, Installed};
use crate::error::{Error, Result};
use crate::system::files::{empty_folder, load};
use crate::system::process::{Log, Process};
use crate::uv::Uv;

const LEGACY_BACKEND: &str = "setuptools.build_meta:__legacy__";
const LEGACY_REQUIREMENT: &str = "setuptools>=40.8";
/// What the script prints when it goes on from the requirements to the wheel.
const GOING_ON: &str = "the backend needs nothing more";

/// `[build-system]` in `pyproject.toml`.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct BuildSystem {
    pub requires: Vec<String>,
    pub backend: Option<String>,
    pub backend_path: Vec<String>,
}

/// A backend that is ready to be asked.
pub struct Hooks<'a> {
    pub system: &'a BuildSystem,
    /// A key with one value gives text, and one with more a list.
    pub config_settings: &'a BTreeMap<String, Vec<String>>,
    /// It has the system's requirements.
    pub environment: &'a Environment,
    pub source: &'a Path,
    /// An absolute folder for what the backend makes.
    pub answers: &'a Path,
    pub variables: Vec<(OsString, OsString)>,
    pub log: &'a Log<'a>,
}

/// How far the question about a wheel's requirements has led.
pub enum Next {
    /// These are to be installed, and then the wheel built.
    Install(Vec<String>),
    Wheel(PathBuf),
}

impl BuildSystem {
    /// With setuptools, for a project that names no backend.
    pub fn requirements(&self) -> Vec<String> {
        let mut requirements = self.requires.clone();
        if self.backend.is_none() {
            requirements.push(LEGACY_REQUIREMENT.to_owned());
        }
        requirements
    }

    fn name(&self) -> &str {
        self.backend.as_deref().unwrap_or(LEGACY_BACKEND)
    }
}

impl Hooks<'_> {
    /// What the backend needs besides the system's requirements.
    pub fn requires(&self) -> Result<Vec<String>> {
        Ok(self.ask("requires")?.lines().map(str::to_owned).collect())
    }

    /// The same. But if that is nothing, the backend may call `on_build` and go on to the wheel, which saves loading it
    /// again.
    pub fn requires_or_wheel(&self, mut on_build: impl FnMut()) -> Result<Next> {
        self.environment.script("ahead.py", include_str!("ahead.py"))?;
        self.process("requires", Some(GOING_ON))?.watch(self.log, |line| {
            if line == GOING_ON {
                on_build();
            }
        })?;
        if let Ok(name) = std::fs::read_to_string(self.answers.join("wheel")) {
            return Ok(Next::Wheel(self.answers.join(name)));
        }
        let text = fs_err::read_to_string(self.answers.join("requires"))?;
        Ok(Next::Install(text.lines().map(str::to_owned).collect()))
    }

    pub fn build_wheel(&self) -> Result<PathBuf> {
        self.environment.script("ahead.py", include_str!("ahead.py"))?;
        Ok(self.answers.join(self.ask("wheel")?))
    }

    /// Also installs what that needs.
    pub fn build_sdist(&self, uv: &Uv) -> Result<PathBuf> {
        let more = Vec::from_iter(self.ask("sdist_requires")?.lines().map(str::to_owned));
        self.environment.install(uv, &more, self.log)?;
        Ok(self.answers.join(self.ask("sdist")?))
    }

    fn ask(&self, question: &str) -> Result<String> {
        self.process(question, None)?.run(self.log)?;
        Ok(fs_err::read_to_string(self.answers.join(question))?)
    }

    fn process(&self, question: &str, going_on: Option<&str>) -> Result<Process> {
        let Self { system, config_settings, answers, .. } = self;
        let request = serde_json::json!({
            "backend": system.name(),
            "path": system.backend_path,
            "settings": config_settings,
            "going_on": going_on,
        });
        let hook = self.environment.script("hooks.py", include_str!("hooks.py"))?.current_dir(self.source);
        Ok(hook.envs(self.variables.iter().cloned()).arg(question).arg(answers).arg(request.to_string()))
    }
}

/// Returns the dist-info folder, which is under `scratch`. `environment` is new. The PATH in `variables` must have
/// CMake and Ninja.
pub fn prepare_metadata(
    uv: &Uv,
    environment: &Environment,
    system: &BuildSystem,
    source: &Path,
    scratch: &Path,
    variables: &[(OsString, OsString)],
    log: &Log,
) -> Result<PathBuf> {
    environment.install(uv, &system.requirements(), log)?;
    let answers = &std::path::absolute(scratch)?.join("answers");
    empty_folder(answers)?;

    let path = variables.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
    let path = environment.prepend_bin(path.or_else(|| std::env::var_os("PATH")).as_deref());
    let variables = [variables, &[("PATH".into(), path)]].concat();
    let hooks =
        Hooks { system, config_settings: &BTreeMap::new(), environment, source, answers, variables, log };
    let no_metadata = |error: Error| {
        error
            .context(format!("{} did not give the project's metadata", system.name()))
            .into_input()
            .hint("mend the cause above, or write the dynamic fields out in [project]")
    };
    let mut more = hooks.requires().map_err(no_metadata)?;
    more.retain(|requirement| !is_our_tool(requirement));
    environment.install(uv, &more, log)?;
    Ok(answers.join(hooks.ask("metadata").map_err(no_metadata)?))
}

/// The scripts, headers and data files that setuptools found declared while it made `dist_info`, by their places.
pub fn declared_files(dist_info: &Path) -> BTreeMap<String, PathBuf> {
    load(&dist_info.with_file_name("declared.json")).unwrap_or_default()
}

fn is_our_tool(requirement: &str) -> bool {
    let name = requirement.trim().split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next();
    name.is_some_and(|name| ["cmake", "ninja"].iter().any(|tool| name.eq_ignore_ascii_case(tool)))
}
