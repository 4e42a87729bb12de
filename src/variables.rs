//! Environment variables as a value, so that a search can be run under other ones than ours.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// The variable that names the user's home folder.
pub const HOME: &str = if cfg!(windows) { "USERPROFILE" } else { "HOME" };

#[derive(Clone, Default)]
pub struct Variables(BTreeMap<OsString, OsString>);

impl Variables {
    pub fn current() -> Self {
        Self(std::env::vars_os().map(|(name, value)| (key(name), value)).collect())
    }

    pub fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.0.insert(key(name), value.into());
        self
    }

    /// An empty variable counts as unset.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.0.get(&key(name)).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.path(name).map(|value| value.to_string_lossy().into_owned())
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
        self.0.iter()
    }
}

/// Windows' names have no case.
fn key(name: impl AsRef<OsStr>) -> OsString {
    if cfg!(windows) { name.as_ref().to_ascii_uppercase() } else { name.as_ref().to_owned() }
}

/// A variable by a name that a user has written. On Windows, `variables` has each name in capitals too.
pub fn lookup<'a>(variables: &'a BTreeMap<String, String>, name: &str) -> Option<&'a String> {
    variables.get(name).or_else(|| variables.get(key(name).to_str()?))
}

/// Whether a program is a version manager's stand-in: slow, and working only for the selected version.
pub fn is_shim(program: &Path) -> bool {
    program.parent().is_some_and(|folder| folder.ends_with("shims"))
}
