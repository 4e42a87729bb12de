//! The build type.

use serde::{Deserialize, Serialize};

use super::merge::Merge;

/// The value of `--mode` and `build.mode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, clap::ValueEnum)]
#[value(rename_all = "lower")]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[serde(alias = "Release")]
    Release,
    #[serde(alias = "Debug")]
    Debug,
    #[serde(alias = "RelWithDebInfo")]
    RelWithDebInfo,
}

impl Merge for Mode {}

impl Mode {
    pub fn build_type(self) -> &'static str {
        match self {
            Self::Release => "Release",
            Self::Debug => "Debug",
            Self::RelWithDebInfo => "RelWithDebInfo",
        }
    }
}
