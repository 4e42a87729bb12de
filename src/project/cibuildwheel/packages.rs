//! What the packages of Linux distributions are to whlfactory. `packages.toml` has the names.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::regex;
use serde::Deserialize;

use super::commands::is_among;
use crate::error::{Error, Result};
use crate::system::variables::Variables;

#[derive(Deserialize)]
struct Table {
    needless: String,
    programs: BTreeMap<String, String>,
    libraries: BTreeMap<String, String>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("packages.toml")).expect("the table is valid"));

/// The packages that one build's commands name.
#[derive(Debug, Default, PartialEq)]
pub struct Packages {
    /// conda-forge's names, for `--with`.
    pub libraries: Vec<String>,
    others: Vec<Other>,
}

/// A package or a command that whlfactory has nothing for.
#[derive(Debug, PartialEq)]
struct Other {
    /// The setting that has it.
    key: &'static str,
    text: String,
    /// A program that shows that this machine has the package.
    program: Option<String>,
}

impl Packages {
    pub(super) fn add(&mut self, key: &'static str, package: &str) {
        let name = package.to_lowercase().replace(' ', "-");
        if is_among(&TABLE.needless, &name) || regex!(r"^python3[\d.]*-dev(el)?$").is_match(&name) {
            return;
        }
        let program =
            TABLE.programs.iter().find(|(_, names)| is_among(names, &name)).map(|(program, _)| program);
        let stem = regex!(r"-(dev|devel|static|libs)$").replace(&name, "");
        let library = TABLE.libraries.iter().find(|(_, stems)| is_among(stems, &stem));
        match (program, library) {
            (None, Some((library, _))) if self.libraries.contains(library) => {}
            (None, Some((library, _))) => self.libraries.push(library.clone()),
            _ => {
                let program = program.cloned().unwrap_or(name.clone());
                self.others.push(Other { key, text: package.to_owned(), program: Some(program) });
            }
        }
    }

    pub(super) fn add_unknown(&mut self, key: &'static str, command: &str) {
        self.others.push(Other { key, text: command.to_owned(), program: None });
    }

    /// The settings, each with a package of its that is neither a known library nor a program on PATH.
    pub fn lacking(&self, variables: &Variables) -> Vec<(&'static str, &str)> {
        let is_here =
            |other: &Other| other.program.as_ref().is_some_and(|name| !variables.programs(name).is_empty());
        self.others.iter().filter(|other| !is_here(other)).map(|other| (other.key, &*other.text)).collect()
    }

    pub fn check(&self, variables: &Variables) -> Result<()> {
        let lacking = self.lacking(variables);
        let Some(&(key, _)) = lacking.first() else { return Ok(()) };
        let variable = format!("CIBW_{}_LINUX", key.to_uppercase().replace('-', "_"));
        let problem = format!(
            "cibuildwheel's `{key}` asks a package manager for what whlfactory cannot bring, and it runs none"
        );
        let own = lacking.iter().filter(|(other, _)| *other == key).map(|(_, text)| (*text).to_owned());
        Err(Error::input(problem).details(own).hint(format!(
            "install a program yourself; for a library, pass conda-forge's name to --with, and set {variable} to the \
            rest of the command"
        )))
    }
}
