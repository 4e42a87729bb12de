//! The `[tool.scikit-build]` table, as scikit-build-core 1.2 reads it.

mod layout;
mod overrides;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use layout::{WHEEL_FOLDERS, complete_layout, installed_place};
pub use overrides::{Facts, VERSION};
use serde::Deserialize;

use crate::backend::interface::Translation;
use crate::error::{Error, Result};
use crate::stage::{FileFilter, Generate};

pub const BACKEND: &str = "scikit_build_core.build";
pub const TABLE: &str = "scikit-build";

/// Keys that cannot change a wheel, or that the backend itself reads when it is asked for metadata.
const IGNORED: &[&str] = &[
    "backport",
    "build-dir",
    "build.verbose",
    "cmake.fresh",
    "cmake.verbose",
    "editable",
    "experimental",
    "format-keys",
    "logging",
    "messages.after-success",
    "metadata",
    "ninja.make-fallback",
    "sdist.cmake",
    "sdist.force-include",
    "sdist.reproducible",
    "sdist.resolve-symlinks",
    "strict-config",
    "wheel.expand-macos-universal-tags",
    "wheel.reproducible",
];

/// The table `[tool.scikit-build]`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct ScikitBuild {
    pub minimum_version: Option<String>,
    pub cmake: CMake,
    pub ninja: Ninja,
    pub sdist: FileFilter,
    pub wheel: Wheel,
    pub build: Build,
    pub install: Install,
    pub generate: Vec<Generate>,
    pub search: Search,
    pub env: BTreeMap<String, Variable>,
    fail: bool,
    messages: Messages,
}

/// The `cmake` table: how to configure.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct CMake {
    pub version: Option<String>,
    pub minimum_version: Option<String>,
    pub args: Vec<String>,
    pub define: BTreeMap<String, Define>,
    pub build_type: Option<String>,
    pub source_dir: PathBuf,
    pub targets: Vec<String>,
    pub toolchain_file: Option<PathBuf>,
    pub python_hints: Option<bool>,
}

/// The `ninja` table: the versions that the project accepts.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Ninja {
    pub version: Option<String>,
    pub minimum_version: Option<String>,
}

/// The `wheel` table: the wheel's tag and files.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Wheel {
    pub packages: Option<Packages>,
    pub py_api: String,
    pub install_dir: String,
    pub license_files: Option<Vec<String>>,
    pub cmake: Option<bool>,
    pub platlib: Option<bool>,
    pub exclude: Vec<String>,
    pub build_tag: Option<String>,
    pub force_include: BTreeMap<String, String>,
}

/// The Python packages that `wheel.packages` names.
#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "a list of folders, or a table from package to folder")]
pub enum Packages {
    Folders(Vec<PathBuf>),
    Named(BTreeMap<String, PathBuf>),
}

/// The `build` table: what Ninja builds, and more requirements.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Build {
    pub targets: Vec<String>,
    pub tool_args: Vec<String>,
    pub requires: Vec<String>,
}

/// The `install` table: what CMake installs.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Install {
    pub components: Vec<String>,
    pub targets: Vec<String>,
    pub strip: Option<bool>,
}

/// The `search` table: where CMake looks for packages.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Search {
    pub site_packages: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Messages {
    after_failure: String,
}

/// A value of `cmake.define`.
#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "text, a boolean, a list, or {env = \"NAME\", default = ...}")]
pub enum Define {
    Text(String),
    Switch(bool),
    List(Vec<String>),
    Variable { env: String, default: Option<Box<Define>> },
}

/// A value of `env`.
#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "text, or a table of env, default and force")]
pub enum Variable {
    Default(String),
    Table {
        env: Option<String>,
        default: Option<String>,
        #[serde(default)]
        force: bool,
    },
}

impl ScikitBuild {
    /// The table with its overrides and `SKBUILD_*` variables applied.
    pub fn resolve(table: &toml::Table, facts: &Facts) -> Result<Self> {
        let mut table = overrides::apply(table, facts)?;
        overrides::apply_variables(&mut table, facts.variables)?;
        let mut unsupported = Vec::new();
        let note = |key: serde_ignored::Path| unsupported.push(key.to_string().replace(".?", ""));
        let settings: Self = serde_ignored::deserialize(table, note).map_err(|error| {
            Error::input(format!("[tool.scikit-build]: {}", error.to_string().trim().replace('\n', " ")))
        })?;
        if let Some(key) = unsupported.iter().find(|key| !IGNORED.contains(&key.as_str())) {
            let problem =
                format!("whlfactory does not support tool.scikit-build.{key}, which may change the wheel");
            let hint = "check its spelling against docs/backends.md, or have scikit-build-core itself \
                build the project, with --backend pep517";
            return Err(Error::input(problem).hint(hint));
        }
        if settings.fail {
            return Err(Error::input("the project refuses this build with tool.scikit-build.fail")
                .detail(settings.messages.after_failure));
        }
        Ok(settings)
    }
}

/// A config setting of scikit-build-core, as the variable or define that says the same.
pub fn translate(setting: &str) -> Option<Translation> {
    let (key, value) = setting.trim_start_matches("skbuild.").split_once('=')?;
    let section = key.split('.').next()?;
    if let Some(name) = key.strip_prefix("cmake.define.") {
        return Some(Translation::Define(format!("{name}={value}")));
    }
    if IGNORED.contains(&key) || IGNORED.contains(&section) {
        return Some(Translation::Nothing);
    }
    let name = format!("SKBUILD_{}", key.to_uppercase().replace(['.', '-'], "_"));
    overrides::SECTIONS.contains(&section).then(|| Translation::Variable(name, value.to_owned()))
}

impl Define {
    /// `None` if it names a variable that is not set, and has no default.
    pub fn value(&self, variables: &BTreeMap<String, String>) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.clone()),
            Self::Switch(on) => Some(if *on { "TRUE" } else { "FALSE" }.to_owned()),
            Self::List(items) => {
                Some(Vec::from_iter(items.iter().map(|item| item.replace(';', "\\;"))).join(";"))
            }
            Self::Variable { env, default } => match (variables.get(env), default.as_deref()) {
                (Some(value), Some(Self::Switch(_))) => {
                    Self::Switch(overrides::is_true(value)).value(variables)
                }
                (Some(value), _) => Some(value.clone()),
                (None, default) => default?.value(variables),
            },
        }
    }
}

impl Variable {
    /// What to set `name` to, if anything.
    pub fn value(&self, name: &str, variables: &BTreeMap<String, String>) -> Option<String> {
        let (value, force) = match self {
            Self::Default(value) => (Some(value), false),
            Self::Table { env, default, force } => {
                (env.as_ref().and_then(|env| variables.get(env)).or(default.as_ref()), *force)
            }
        };
        if force || !variables.contains_key(name) { value.cloned() } else { None }
    }
}
