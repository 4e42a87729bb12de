//! What cibuildwheel's settings mean for the matrix and for one cell.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use pep440_rs::VersionSpecifiers;
use regex::{Captures, regex};
use serde::Serialize;

use crate::backend::{self, Flags, Flavour, Translation};
use crate::bundle;
use crate::error::{Error, Kind, Result};
use crate::event::Observer;
use crate::manylinux::glibc_named;
use crate::platform::{Os, Platform};
use crate::project::Project;
use crate::project::cibuildwheel::{Answer, Build, Config, Shell, evaluate, fill, identifier};
use crate::python::{Environment, Interpreter, Request};
use crate::system::files::{normalize, slashed};
use crate::system::limits::TEXT_FILE;
use crate::system::variables::Variables;
use crate::tree::Tree;

/// The one variable that differs between any two cells.
pub const IDENTIFIER: &str = "CIBUILDWHEEL_BUILD_IDENTIFIER";

/// cibuildwheel's settings for one cell, with the paths filled in.
pub struct CibwCell<'a> {
    project: &'a Project,
    /// Where the commands run.
    top: PathBuf,
    identifier: String,
    /// The cell's interpreter, as this machine can run it.
    python: PathBuf,
    pub build: Build,
}

/// The shell commands that come before a cell's build. They run in `folder`.
#[derive(Clone, Default, Serialize)]
pub struct Commands {
    pub folder: PathBuf,
    /// It runs once, however many cells have it.
    pub before_all: Option<String>,
    pub before_build: Option<String>,
    /// Whether the build imports what `before_build` installs.
    pub shares_environment: bool,
    /// Whether the run has other platforms than this cell's.
    #[serde(skip)]
    pub is_for_several_platforms: bool,
    /// What the commands in `environment` said when the cell was planned.
    pub answers: Vec<Answer>,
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
        if is_selected || request.version().is_none() {
            requests.push(request.clone());
        }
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
    Ok(match written {
        Some(written) if declared.is_empty() => written,
        _ => declared,
    })
}

/// The glibc of the builds' images. A flavour has one toolchain, so it is the oldest of them.
pub fn glibc(
    config: &Config,
    requests: &[Request],
    platform: &Platform,
    observer: &dyn Observer,
) -> Result<Option<u32>> {
    let mut all = BTreeSet::new();
    for request in requests {
        let image = config.manylinux(&identifier(&request.to_string(), platform), platform)?;
        all.insert(glibc_named(image)?);
    }
    let oldest = all.first().copied().flatten();
    if let Some(glibc) = oldest
        && all.len() > 1
    {
        let warning = Error::input(format!(
            "the builds have several images, and all take the oldest, manylinux_2_{glibc}"
        ));
        observer.warn(&warning.hint("for another, choose some builds with --python"));
    }
    Ok(oldest)
}

/// Whether a build for the platform has a command before it. On Linux, those of `archs` count too.
pub fn has_commands(project: &Project, config: &Config, platform: &Platform) -> Result<bool> {
    let mut all = builds(project, config, platform)?;
    if platform.os == Os::Linux {
        // `archs` may be wrong in a run that does not go by it.
        for other in config.linux_platforms(platform).unwrap_or_default() {
            all.extend(builds(project, config, &other)?);
        }
    }
    Ok(all.iter().any(|build| !build.before_all.is_empty() || !build.before_build.is_empty()))
}

/// The settings of each selected build for the platform, and of one that `--python` may add.
pub fn builds(project: &Project, config: &Config, platform: &Platform) -> Result<Vec<Build>> {
    let mut builds = Vec::new();
    for python in config.pythons(platform, &Default::default())?.into_iter().chain(["3.12".to_owned()]) {
        let identifier = identifier(&python, platform);
        builds.push(config.build(&identifier, platform.os, &project.pyproject.dependency_groups)?);
    }
    Ok(builds)
}

/// Adds the ways to do without them to the error of wheels that the settings select. `None` is for all Pythons.
pub fn with_ways_out(error: Error, python: Option<&Request>, platform: &Platform) -> Error {
    if error.kind != Kind::Input {
        return error;
    }
    let pattern = match python {
        Some(python) => identifier(&python.to_string(), platform),
        None => format!("*-{}", platform.cibuildwheel_name()),
    };
    let ways = format!("add {pattern} to cibuildwheel's `skip`, or choose the platforms with --platform");
    let hint = match &error.hint {
        Some(hint) => format!("{hint}; or {ways}"),
        None => ways,
    };
    error.hint(hint)
}

impl<'a> CibwCell<'a> {
    /// `None` without `--cibuildwheel`.
    pub fn of(project: &'a Project, platform: &Platform, interpreter: &Interpreter) -> Result<Option<Self>> {
        let Some(config) = &project.cibuildwheel else { return Ok(None) };
        let identifier = identifier(&interpreter.name(), platform);
        let build = config.build(&identifier, platform.os, &project.pyproject.dependency_groups)?;
        if let Some((key, part)) = build.unsupported.first() {
            let variable = format!("CIBW_{}", key.to_uppercase().replace('-', "_"));
            let problem = format!(
                "whlfactory cannot apply this part of cibuildwheel's `{key}`, which may change the wheel"
            );
            return Err(Error::input(problem)
                .detail(part)
                .hint(format!("if the wheel can do without it, set {variable} to the rest")));
        }
        let python = interpreter.runnable().executable.clone();
        Ok(Some(Self { project, top: project.top(), identifier, python, build }))
    }

    /// Adds `environment`, which beats what is set already. Returns what its commands have said.
    pub fn set_variables(&self, flavour: &Flavour, variables: &mut Variables) -> Result<Vec<Answer>> {
        variables.extend([("CIBUILDWHEEL", "1"), (IDENTIFIER, &self.identifier)]);
        // The images set these.
        let musl_policy = flavour.platform.is_musl().then(|| "musllinux_1_2".to_owned());
        if let Some(policy) = musl_policy.or(flavour.manylinux.as_ref().map(|toolchain| toolchain.tag())) {
            let arch = flavour.platform.arch.clone();
            variables.extend([("AUDITWHEEL_PLAT", format!("{policy}_{arch}"))]);
            variables.extend([("AUDITWHEEL_POLICY", policy), ("AUDITWHEEL_ARCH", arch)]);
        }
        // A build runs the programs that `before-build` installs, even where it cannot import the packages.
        if !self.build.before_build.is_empty() {
            let programs = Environment::python_in(&commands_environment(&flavour.tree)).with_file_name("");
            let folders = [normalize(&programs)].into_iter().chain(variables.folders("PATH"));
            if let Ok(path) = std::env::join_paths(folders) {
                variables.extend([("PATH", path)]);
            }
        }
        self.assign(&self.build.environment, variables)
    }

    /// Adds `config-settings`, in the terms of the flavour's backend. The user's own flags and variables beat them.
    /// It also adds the libraries that the commands would have installed.
    pub fn configure(&self, flavour: &Flavour, flags: &mut Flags, variables: &mut Variables) -> Result<()> {
        self.build.packages.check(variables)?;
        for library in &self.build.packages.libraries {
            if !flags.with.contains(library) {
                flags.with.push(library.clone());
            }
        }
        let chosen = backend::for_layer(self.project, &flavour.layer);
        let given = flags.config_settings.clone();
        let mut defines = Vec::new();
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

    /// `variables` and `answers` are those of `set_variables`.
    pub fn commands(&self, variables: &Variables, answers: Vec<Answer>) -> Commands {
        let is_set_to = |name: &str, values: [&str; 4]| {
            variables.get(name).is_some_and(|value| values.contains(&&*value.to_lowercase()))
        };
        // pip reads its variable as the value of `build_isolation`.
        let shares_environment = self.build.shares_environment
            || is_set_to("PIP_NO_BUILD_ISOLATION", ["0", "false", "no", "off"])
            || is_set_to("UV_NO_BUILD_ISOLATION", ["1", "true", "yes", "on"]);
        Commands {
            folder: self.top.clone(),
            before_all: self.command(&self.build.before_all),
            before_build: self.command(&self.build.before_build),
            shares_environment,
            is_for_several_platforms: false,
            answers,
        }
    }

    /// Adds what `repair-wheel-command` asks for, with the cell's `variables` filled in.
    pub fn add_repair(
        &self,
        flavour: &Flavour,
        variables: &Variables,
        libraries: &mut bundle::LibrarySettings,
    ) {
        let repair = &self.build.repair;
        let os = flavour.platform.os;
        let filled = |text: &String| {
            let variable = regex!(r"\$(\w+)|\$\{(\w+)\}|%(\w+)%");
            let value = |found: &Captures| variables.text(found.extract::<1>().1[0]).unwrap_or_default();
            self.plain(&variable.replace_all(text, value))
        };
        libraries.external.extend(repair.external.iter().map(filled));
        libraries.bundle.extend(repair.bundle.iter().map(filled));
        let lists = repair.search.iter().map(filled).chain(variables.text("AUDITWHEEL_LD_LIBRARY_PATH"));
        for list in lists {
            let separator = if os == Os::Windows { ';' } else { ':' };
            let folders = list.split(separator).filter(|folder| !folder.is_empty());
            libraries.search.extend(folders.map(|folder| normalize(&self.top.join(folder))));
        }
        let tag = repair.platform_tag.as_ref().map(filled).or(variables.text("AUDITWHEEL_PLAT"));
        let recipe_has_tag = flavour.layer.wheel.or_default().platform_tag.get().is_some();
        if let Some(tag) = tag
            && !["", "auto"].contains(&&*tag)
            && os == Os::Linux
            && !recipe_has_tag
        {
            libraries.platform_tag = Some(tag);
        }
    }

    /// `None` if there is no `test-command`. `variables` are those of `set_variables`.
    pub fn test(&self, variables: &Variables) -> Result<Option<ShellTest>> {
        let Some(command) = self.command(&self.build.test_command) else { return Ok(None) };
        let Build { test_requires, test_sources, .. } = &self.build;
        let mut variables = variables.clone();
        self.assign(&self.build.test_environment, &mut variables)?;
        if !self.project.prepares()
            && let Some(missing) = test_sources.iter().find(|path| !self.top.join(path).exists())
        {
            return Err(Error::input(format!(
                "cibuildwheel's `test-sources` names {missing}, which does not exist"
            ))
            .hint(format!("paths start at {}", self.top.display())));
        }
        let before = self.command(&self.build.before_test);
        let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let changed = variables.changed().into_iter().map(|(name, value)| (lossy(name), lossy(value)));
        Ok(Some(ShellTest {
            folder: self.top.clone(),
            variables: changed.collect(),
            requires: test_requires.iter().map(|text| self.plain(text)).collect(),
            extras: self.build.extras.clone(),
            sources: test_sources.clone(),
            before,
            command,
        }))
    }

    fn assign(&self, text: &str, variables: &mut Variables) -> Result<Vec<Answer>> {
        let shell = Shell { folder: &self.top, python: &self.python };
        evaluate(&self.command(text).unwrap_or_default(), variables, &shell)
    }

    /// Fills in the paths for a shell. `None` if there is no command.
    fn command(&self, text: &str) -> Option<String> {
        let mut filled = text.to_owned();
        for (name, path) in self.paths() {
            filled = fill(&filled, name, path);
        }
        if filled.is_empty() { None } else { Some(filled) }
    }

    /// Fills in the paths of a text that no shell reads.
    fn plain(&self, text: &str) -> String {
        let mut filled = text.to_owned();
        for (name, path) in self.paths() {
            filled = filled.replace(&format!("{{{name}}}"), &slashed(path));
        }
        filled
    }

    fn paths(&self) -> [(&str, &PathBuf); 2] {
        [("project", &self.top), ("package", self.project.checkout())]
    }
}

/// The Python environment of `before-all` and `before-build`. Its path is the same for every cell, and so is their PATH.
pub fn commands_environment(tree: &Tree) -> PathBuf {
    tree.environment("commands")
}

/// What an environment needs so that these commands install into it, and never into one of the user's.
pub fn installers(commands: &[&str]) -> Vec<String> {
    let mut packages = vec!["pip".to_owned()];
    if commands.iter().any(|command| regex!(r"\buvx?\s").is_match(command)) {
        packages.push("uv".to_owned());
    }
    packages
}
