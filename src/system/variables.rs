//! Environment variables as a value. This is the one form in which they travel through a run.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde::Serialize;

/// The variable that names the user's home folder.
pub const HOME: &str = if cfg!(windows) { "USERPROFILE" } else { "HOME" };

/// Names a file that the build environment's Python creates when it starts, to show that a command has run it.
pub const RAN_PYTHON: &str = "WHLFACTORY_RAN_PYTHON";

/// A whole environment. On Windows names ignore case, so each is also listed in capitals.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Variables {
    texts: BTreeMap<String, String>,
    /// The same as the system has them, which need not be UTF-8.
    #[serde(skip)]
    exact: BTreeMap<OsString, OsString>,
}

impl Variables {
    pub fn current() -> Self {
        std::env::vars_os().collect()
    }

    /// For the public functions that take a plain map.
    pub(crate) fn from_map(map: &BTreeMap<String, String>) -> Self {
        map.iter().collect()
    }

    pub fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.extend([(name, value)]);
        self
    }

    fn set(&mut self, name: OsString, value: OsString) {
        if cfg!(windows) {
            self.texts.retain(|known, _| !name.eq_ignore_ascii_case(known));
            self.exact.retain(|known, _| !name.eq_ignore_ascii_case(known));
            self.insert(name.to_ascii_uppercase(), value.clone());
        }
        self.insert(name, value);
    }

    fn insert(&mut self, name: OsString, value: OsString) {
        self.texts.insert(name.display().to_string(), value.display().to_string());
        self.exact.insert(name, value);
    }

    pub fn get(&self, name: &str) -> Option<&String> {
        lookup(&self.texts, name)
    }

    /// An empty variable counts as unset.
    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).filter(|value| !value.is_empty()).cloned()
    }

    /// The value, unless it is empty or only spaces.
    pub(crate) fn non_blank(&self, name: &str) -> Option<&str> {
        self.get(name).map(String::as_str).filter(|value| !value.trim().is_empty())
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        let name = if cfg!(windows) { name.to_ascii_uppercase() } else { name.to_owned() };
        self.exact.get(OsStr::new(&name)).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    /// The folders of a list such as `PATH`.
    pub fn folders(&self, name: &str) -> Vec<PathBuf> {
        let list = self.path(name);
        list.iter()
            .flat_map(std::env::split_paths)
            .filter_map(|path| std::path::absolute(path).ok())
            .collect()
    }

    pub fn in_home(&self, relative: &str) -> Option<PathBuf> {
        Some(self.path(HOME)?.join(relative))
    }

    /// The folder that a variable names, or else its default in the home folder.
    pub fn folder_or(&self, name: &str, in_home: &str) -> Option<PathBuf> {
        self.path(name).or_else(|| self.in_home(in_home))
    }

    /// Every program of that name on `PATH`, in order.
    pub fn programs(&self, name: &str) -> Vec<PathBuf> {
        self.folders("PATH").iter().filter_map(|folder| which::which(folder.join(name)).ok()).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.exact.iter()
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = (&String, &String)> {
        self.texts.iter()
    }

    /// What to set for a child process, which inherits the rest.
    pub fn changed(&self) -> Vec<(OsString, OsString)> {
        let changed = self.iter().filter(|(name, value)| std::env::var_os(name).as_ref() != Some(value));
        changed.map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}

impl std::ops::Deref for Variables {
    type Target = BTreeMap<String, String>;

    fn deref(&self) -> &Self::Target {
        &self.texts
    }
}

impl<Name: Into<OsString>, Value: Into<OsString>> Extend<(Name, Value)> for Variables {
    fn extend<I: IntoIterator<Item = (Name, Value)>>(&mut self, pairs: I) {
        for (name, value) in pairs {
            self.set(name.into(), value.into());
        }
    }
}

impl<Name: Into<OsString>, Value: Into<OsString>> FromIterator<(Name, Value)> for Variables {
    fn from_iter<I: IntoIterator<Item = (Name, Value)>>(pairs: I) -> Self {
        let mut variables = Self::default();
        variables.extend(pairs);
        variables
    }
}

/// Looks a variable up. On Windows, the case of `name` does not matter.
pub fn lookup<'a>(variables: &'a BTreeMap<String, String>, name: &str) -> Option<&'a String> {
    match variables.get(name) {
        None if cfg!(windows) => variables.get(&name.to_ascii_uppercase()),
        found => found,
    }
}

/// Whether a program is a version manager's shim: slow, and working only for the selected version.
pub fn is_shim(program: &Path) -> bool {
    program.parent().is_some_and(|folder| folder.ends_with("shims"))
}
