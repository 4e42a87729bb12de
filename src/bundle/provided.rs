//! A library that another distribution installs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::name;

/// It need not be bundled into a wheel that depends on its distribution.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Provided {
    /// From site-packages.
    pub path: String,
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

    /// From site-packages.
    pub(super) fn folder(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(folder, _)| folder)
    }
}
