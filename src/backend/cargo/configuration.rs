//! cargo's configuration files.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::system::variables::Variables;

const DEEPEST_INCLUDE: u32 = 8;

/// The files that cargo reads when it runs in some folder, the strongest first.
#[derive(Serialize)]
pub struct Configuration(Vec<(PathBuf, toml::Table)>);

impl Configuration {
    pub fn read(source: &Path, variables: &Variables) -> Self {
        let folders = source.ancestors().map(|folder| folder.join(".cargo")).chain([home(source, variables)]);
        let files = folders.flat_map(|folder| ["config", "config.toml"].map(|name| folder.join(name)));
        Self(files.flat_map(|file| with_includes(&file, DEEPEST_INCLUDE)).collect())
    }

    pub fn tables(&self) -> impl Iterator<Item = &toml::Table> {
        self.0.iter().map(|(_, table)| table)
    }

    /// Whether a key of the table `build` is set.
    pub fn has(&self, key: &str) -> bool {
        self.build_setting(key).is_some()
    }

    /// The folder that a key of the table `build` names.
    pub fn folder(&self, key: &str) -> Option<PathBuf> {
        let (base, path) = self.build_setting(key)?;
        Some(base.join(path))
    }

    /// The program that a key of the table `build` names. A bare name is for a search of `PATH`.
    pub fn program(&self, key: &str) -> Option<PathBuf> {
        let (base, name) = self.build_setting(key)?;
        Some(if name.contains('/') { base.join(name) } else { name.into() })
    }

    /// The folder at which a relative path in the setting starts, which is the one that holds `.cargo`, and its text.
    fn build_setting(&self, key: &str) -> Option<(&Path, &str)> {
        self.0.iter().find_map(|(file, table)| {
            let text = table.get("build")?.get(key)?.as_str()?;
            Some((file.ancestors().nth(2)?, text))
        })
    }
}

/// The user's or the project's wrapper for rustc, if cargo runs in `source`. An empty one switches wrappers off.
pub fn rustc_wrapper(source: &Path, variables: &Variables) -> Option<PathBuf> {
    let named =
        ["RUSTC_WRAPPER", "CARGO_BUILD_RUSTC_WRAPPER"].into_iter().find_map(|name| variables.get(name));
    named.map(PathBuf::from).or_else(|| Configuration::read(source, variables).program("rustc-wrapper"))
}

/// Where cargo keeps the user's configuration and the crates that it has downloaded.
pub fn home(source: &Path, variables: &Variables) -> PathBuf {
    let usual = || dirs::home_dir().unwrap_or_default().join(".cargo");
    variables.get("CARGO_HOME").map_or_else(usual, |folder| source.join(folder))
}

/// A configuration file and those that it includes, to this depth.
fn with_includes(file: &Path, depth: u32) -> Vec<(PathBuf, toml::Table)> {
    if depth == 0 {
        return Vec::new();
    }
    let table = std::fs::read_to_string(file).ok().and_then(|text| text.parse::<toml::Table>().ok());
    let Some(table) = table else { return Vec::new() };
    let entries = table.get("include").and_then(toml::Value::as_array).into_iter().flatten();
    let paths = entries.filter_map(|entry| entry.get("path").unwrap_or(entry).as_str());
    let included =
        Vec::from_iter(paths.flat_map(|path| with_includes(&file.with_file_name(path), depth - 1)));
    [vec![(file.to_owned(), table)], included].concat()
}
