//! A library that another distribution installs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::name;

/// It need not be bundled into a wheel that depends on its distribution.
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
    pub(super) fn folders(&self) -> Vec<&str> {
        let own = self.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        [own].into_iter().chain(self.other_folders.iter().map(String::as_str)).collect()
    }
}
