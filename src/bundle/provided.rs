//! A library that another distribution installs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::name;

/// A library that need not be bundled, since the wheel depends on the distribution that has it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Provided {
    /// From site-packages.
    pub path: String,
    /// Where other releases of the distribution have it, if the build had none.
    #[serde(default)]
    pub other_folders: Vec<String>,
    /// On this machine, if it is here.
    pub file: PathBuf,
    /// The requirement of the wheel that brings it, and the version that the build had.
    pub distribution: String,
    pub version: String,
    /// False if the wheel imports the distribution, and does not require it.
    pub is_declared: bool,
}

impl Provided {
    pub fn name(&self) -> &str {
        name::base(&self.path)
    }

    /// From site-packages. The installed distribution has it in one of them.
    pub(super) fn folders(&self) -> Vec<String> {
        let main = self.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        all_folders(main, &self.other_folders)
    }
}

/// The folders to try for a library of another distribution: the usual one, then those of its other releases.
pub(super) fn all_folders(main: &str, others: &[String]) -> Vec<String> {
    [&[main.to_owned()], others].concat()
}
