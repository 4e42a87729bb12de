//! How the user wants the wheels built.

use std::path::PathBuf;

use crate::wheel::{Compression, SdkFormat};

/// The flags that change how a run goes, and not which cells it has.
#[derive(Clone, Debug)]
pub struct RunOptions {
    /// Absolute.
    pub out_dir: PathBuf,
    /// Where the SDK archives go, absolute, and their format.
    pub sdk: Option<(PathBuf, SdkFormat)>,
    /// Whether to write the source distribution too.
    pub sdist: bool,
    pub jobs: usize,
    /// `None` leaves these to the run.
    pub lanes: Option<usize>,
    pub memory: Option<u64>,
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
