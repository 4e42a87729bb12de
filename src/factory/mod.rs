//! Turns what the user asks for into cells, and cells into wheels.

mod audit;
mod coverage;
mod deliver;
mod doctor;
mod finish;
mod identity;
mod init;
mod journal;
mod matrix;
mod metadata;
mod plan;
mod produce;
mod provenance;
mod report;
mod resume;
mod run;
mod sdk;
mod start;
mod trial;
mod workplace;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use doctor::{Diagnosis, diagnose};
pub use init::init;
pub use journal::Timeline;
pub use matrix::{Job, Matrix};
pub use plan::{Cell, Flavour, Plan, Project, missing_toolkit};
pub use report::{CellReport, Report, Status, Tested};
pub use start::build;

use crate::error::Result;
use crate::platform::Platform;
use crate::python::Request;
use crate::recipe::Mode;
use crate::toolchain::gpu::Arch;
use crate::wheel::Compression;
use crate::wheel::SdkFormat;

/// Which wheels the user wants, and of what.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub python: Vec<Request>,
    pub cpu_only: bool,
    pub flavours: Vec<String>,
    pub platform: Option<String>,
    /// Each is `KEY=VALUE`.
    pub defines: Vec<String>,
    pub mode: Option<Mode>,
    pub launcher: Option<String>,
    pub cuda_path: Option<PathBuf>,
    pub archs: Vec<Arch>,
    pub quick: bool,
    /// The optional targets to switch on, and off.
    pub with: Vec<String>,
    pub without: Vec<String>,
    pub vcvars: Option<PathBuf>,
    pub vcvars_ver: Option<String>,
    pub cache_dir: PathBuf,
    /// The environment.
    pub variables: BTreeMap<String, String>,
}

impl Selection {
    fn target(&self) -> Result<Platform> {
        Platform::host().target(self.platform.as_deref(), self.variables.get("ARCHFLAGS").map(String::as_str))
    }
}

/// How to go about building them.
#[derive(Clone, Debug)]
pub struct Manner {
    /// Absolute.
    pub out_dir: PathBuf,
    /// Where the SDK archives go, absolute, and their format if a flag names one.
    pub sdk: Option<(PathBuf, Option<SdkFormat>)>,
    pub jobs: usize,
    pub resume: bool,
    pub keep_going: bool,
    pub offline: bool,
    pub test: bool,
    pub prepare: bool,
    pub compression: Compression,
    pub cache_limit: u64,
    /// `SOURCE_DATE_EPOCH`.
    pub epoch: Option<i64>,
    /// Whether the report will be written, and needs each wheel's SHA-256.
    pub checksums: bool,
    /// Files that this run writes, which are not sources wherever they are.
    pub own_files: Vec<PathBuf>,
}
