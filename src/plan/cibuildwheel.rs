//! What cibuildwheel's settings mean for the matrix and for one cell.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use pep440_rs::VersionSpecifiers;
use regex::regex;
use serde::Serialize;

use crate::backend::{self, Flags, Flavour, Translation};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::manylinux::glibc_named;
use crate::platform::Platform;
use crate::project::Project;
use crate::project::cibuildwheel::{Build, Config, evaluate, fill, identifier};
use crate::python::{Interpreter, Request};
use crate::system::files::{normalize, slashed};
use crate::system::limits::TEXT_FILE;
use crate::system::variables::Variables;

/// It is the one variable that differs between any two cells.
pub const IDENTIFIER: &str = "CIBUILDWHEEL_BUILD_IDENTIFIER";

/// One cell's settings, with the paths filled in.
pub struct Settings<'a> {
    project: &'a Project,
    /// Where the commands run.
    top: PathBuf,
    identifier: String,
    pub build: Build,
}

/// The shell commands that come before a cell's build. They run in `folder`.
#[derive(Clone, Default, Serialize)]
pub struct Commands {
    pub folder: PathBuf,
    /// It runs once, however many cells have it.
    pub before_all: Option<String>,
    pub before_build: Option<String>,
}

/// A test as cibuildwheel runs it.
#[derive(Clone, Serialize)]
pub struct ShellTest {
    /// Where `before` runs, and where the paths of `requires` and `sources` start.
    pub folder: PathBuf,
    /// Those that differ from whlfactory's own.
    pub variables: Vec<(String, String)>,
    pub before: Option<String>,
    /// It may still have `{wheel}`.
    pub command: String,
    /// Arguments of `pip install`.
    pub requires: Vec<String>,
    pub extras: Vec<String>,
    pub sources: Vec<String>,
}

/// The interpreters that the settings select for a platform: of the recipe's, if it has `listed` any.
pub fn requests(
    project: &Project,
    config: &Config,
    platform: &Platform,
    listed: &[Request],
) -> Result<Vec<Request>> {
    let mut requests = Vec::new();
    for request in listed {
        let is_selected = config.selects(&identifier(&request.to_string(), platform), platform.os)?;
        requests.extend((is_selected || request.version().is_none()).then(|| request.clone()));
    }
    if listed.is_empty() {
        let pythons = config.pythons(platform, &requires_python(project)?)?;
        requests = pythons.iter().map(|python| python.parse()).collect::<Result<_>>()?;
    }
    if requests.is_empty() {
        return Err(Error::input(format!("cibuildwheel's settings select no build for {}", platform.name()))
            .hint("check `build`, `skip` and requires-python, or name interpreters with --python"));
    }
    Ok(requests)
}

/// As cibuildwheel does, this reads a `python_requires` that is written out, and asks no backend.
pub fn requires_python(project: &Project) -> Result<VersionSpecifiers> {
    let texts = ["setup.cfg", "setup.py"]
        .map(|name| TEXT_FILE.read_lossy(&project.source.join(name)).unwrap_or_default());
    let pattern = regex!(r#"(?m)^[^#\n]*\bpython_requires\s*=\s*["']?([^"'\n]+)"#);
    let written = texts.iter().find_map(|text| pattern.captures(text)?[1].trim().parse().ok());
    let declared = project.requires_python()?;
    Ok(written.filter(|_| declared.is_empty()).unwrap_or(declared))
}

/// The glibc of the builds' images. A flavour has one toolchain, so it is the oldest of them.
pub fn glibc(
    config: &Config,
    requests: &[Request],
    platform: &Platform,
    observer: &dyn Observer,
) -> Result<Option<u32>> {
    let of = |request: &Request| {
        glibc_named(&config.manylinux(&identifier(&request.to_string(), platform), platform)?)
    };
    let all: BTreeSet<Option<u32>> = requests.iter().map(of).collect::<Result<_>>()?;
    let oldest = all.first().copied().flatten();
    if let Some(glibc) = oldest.filter(|_| all.len() > 1) {
        let warning = Error::input(format!(
            "the builds have several images, and all take the oldest, manylinux_2_{glibc}"
        ));
        observer.warn(&warning.hint("for another, choose some builds with --python"));
    }
    Ok(oldest)
}

/// Whether a build for the platform has a command before it.
pub fn has_commands(project: &Project, config: &Config, platform: &Platform) -> Result<bool> {
    let mut has_any = false;
    for python in config.pythons(platform, &Default::default())?.into_iter().chain(["3.12".to_owned()]) {
        let build = config.build(
            &identifier(&python, platform),
            platform.os,
            &project.pyproject.dependency_groups,
        )?;
        has_any |= !build.before_all.is_empty() || !build.before_build.is_empty();
    }
    Ok(has_any)
}

impl<'a> Settings<'a> {
    /// `None` without `--cibuildwheel`.
    pub fn of(project: &'a Project, platform: &Platform, interpreter: &Interpreter) -> Result<Option<Self>> {
        let Some(config) = &project.cibuildwheel else { return Ok(None) };
        let identifier = identifier(&interpreter.name(), platform);
        let build = config.build(&identifier, platform.os, &project.pyproject.dependency_groups)?;
        Ok(Some(Self { project, top: project.top(), identifier, build }))
    }

    /// Adds `environment`, which beats what is set already.
    pub fn set_variables(&self, flavour: &Flavour, variables: &mut Variables) -> Result<()> {
        variables.extend([("CIBUILDWHEEL", "1"), (IDENTIFIER, &self.identifier)]);
        // The images set these.
        if let Some(toolchain) = &flavour.manylinux {
            let (policy, arch) = (toolchain.tag(), flavour.platform.arch.clone());
            variables.extend([("AUDITWHEEL_PLAT", format!("{policy}_{arch}"))]);
            variables.extend([("AUDITWHEEL_POLICY", policy), ("AUDITWHEEL_ARCH", arch)]);
        }
        self.assign(&self.build.environment, variables)
    }

    /// Adds `config-settings`, in the terms of the flavour's backend. The user's own flags and variables beat them.
    pub fn configure(&self, flavour: &Flavour, flags: &mut Flags, variables: &mut Variables) -> Result<()> {
        let chosen = backend::for_layer(self.project, &flavour.layer);
        let (given, mut defines) = (flags.config_settings.clone(), Vec::new());
        let mut lists = BTreeMap::<String, Vec<String>>::new();
        for setting in self.build.config_settings.iter().map(|setting| self.plain(setting)) {
            let is_given = given.iter().any(|other| other.split('=').next() == setting.split('=').next());
            match chosen.translate(&setting) {
                Some(Translation::Setting) if !is_given => flags.config_settings.push(setting),
                Some(Translation::Define(define)) => defines.push(define),
                Some(Translation::Variable(name, item)) => lists.entry(name).or_default().push(item),
                Some(Translation::Setting | Translation::Nothing) => {}
                None => {
                    let problem = format!(
                        "the {} backend cannot apply cibuildwheel's config setting {setting}",
                        chosen.name()
                    );
                    return Err(
                        Error::input(problem).hint("pass --backend pep517, or set CIBW_CONFIG_SETTINGS")
                    );
                }
            }
        }
        flags.defines.splice(..0, defines);
        lists.retain(|name, _| variables.text(name).is_none());
        variables.extend(lists.into_iter().map(|(name, items)| (name, items.join(";"))));
        Ok(())
    }

    pub fn commands(&self) -> Commands {
        let [before_all, before_build] =
            [&self.build.before_all, &self.build.before_build].map(|it| self.command(it));
        Commands { folder: self.top.clone(), before_all, before_build }
    }

    /// The folders of `repair-wheel-command`.
    pub fn search(&self) -> impl Iterator<Item = PathBuf> {
        self.build.repair.search.iter().map(|folder| normalize(&self.top.join(self.plain(folder))))
    }

    /// `None` if there is no `test-command`. `variables` are those of `set_variables`.
    pub fn test(&self, variables: &Variables) -> Result<Option<ShellTest>> {
        let Some(command) = self.command(&self.build.test_command) else { return Ok(None) };
        let (Build { test_requires, test_extras, test_sources, .. }, mut variables) =
            (&self.build, variables.clone());
        self.assign(&self.build.test_environment, &mut variables)?;
        if let Some(missing) =
            test_sources.iter().find(|it| !self.top.join(it).exists() && !self.project.prepares())
        {
            return Err(Error::input(format!(
                "cibuildwheel's `test-sources` names {missing}, which does not exist"
            ))
            .hint(format!("paths start at {}", self.top.display())));
        }
        let before = self.command(&self.build.before_test);
        let text = |it: std::ffi::OsString| it.to_string_lossy().into_owned();
        Ok(Some(ShellTest {
            folder: self.top.clone(),
            variables: variables
                .changed()
                .into_iter()
                .map(|(name, value)| (text(name), text(value)))
                .collect(),
            requires: test_requires.iter().map(|text| self.plain(text)).collect(),
            extras: test_extras
                .split(',')
                .map(|it| it.trim().to_owned())
                .filter(|it| !it.is_empty())
                .collect(),
            sources: test_sources.clone(),
            before,
            command,
        }))
    }

    fn assign(&self, text: &str, variables: &mut Variables) -> Result<()> {
        evaluate(&self.command(text).unwrap_or_default(), variables, &self.top)
    }

    fn command(&self, text: &str) -> Option<String> {
        let filled =
            self.paths().into_iter().fold(text.to_owned(), |text, (name, path)| fill(&text, name, path));
        Some(filled).filter(|text| !text.is_empty())
    }

    /// For text that no shell reads.
    fn plain(&self, text: &str) -> String {
        self.paths()
            .into_iter()
            .fold(text.to_owned(), |text, (name, path)| text.replace(&format!("{{{name}}}"), &slashed(path)))
    }

    fn paths(&self) -> [(&str, &PathBuf); 2] {
        [("project", &self.top), ("package", &self.project.source)]
    }
}

/// What an environment needs so that these commands install into it, and never into one of the user's.
pub fn installers<'a>(commands: impl Iterator<Item = &'a String>) -> impl Iterator<Item = String> {
    let commands = Vec::from_iter(commands);
    let runs_uv = commands.iter().any(|command| regex!(r"\buvx?\s").is_match(command));
    [("pip", !commands.is_empty()), ("uv", runs_uv)].into_iter().filter(|it| it.1).map(|it| it.0.to_owned())
}
