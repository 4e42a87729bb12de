//! What every backend is given to build one cell.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Compiler, Tree};
use crate::error::Result;
use crate::event::{self, Step};
use crate::fingerprint::Changes;
use crate::guard::Policy;
use crate::platform::Platform;
use crate::python::{Environment, Interpreter};
use crate::system::process::Log;
use crate::toolchain::gpu::Configuration;
use crate::toolchain::{Cross, Tool};

pub struct BuildTools {
    pub cmake: Tool,
    pub ninja: Tool,
}

/// Takes the compilers by language, and whether the build might make something at or under a path.
type Review<'a> = dyn Fn(&BTreeMap<String, Compiler>, &dyn Fn(&Path) -> bool) -> Result<()> + 'a;

pub struct Job<'a> {
    pub cell: &'a str,
    pub source: &'a Path,
    pub tree: &'a Tree,
    /// Where the backend leaves `platlib`, `data`, `headers`, `scripts` and `metadata`. It does not exist yet.
    pub installed: &'a Path,
    /// Differs whenever the user has asked for something else; it is the same for all interpreters.
    pub intent: &'a str,
    /// A digest of the project's folder.
    pub sources: &'a str,
    /// What has changed since the tree last caught up.
    pub changes: &'a Changes,
    /// The environment that whlfactory was started in.
    pub inherited: &'a BTreeMap<String, String>,
    /// Whether an earlier cell of this run has used the tree.
    pub is_later: bool,
    /// Where stage rules look for files.
    pub staged: &'a [PathBuf],
    pub name: &'a str,
    pub version: &'a str,
    pub platform: &'a Platform,
    pub cross: Option<&'a Cross>,
    pub interpreter: &'a Interpreter,
    /// Its Python runs on this machine, also in a cross build.
    pub environment: &'a Environment,
    /// For every program of the build.
    pub variables: &'a [(OsString, OsString)],
    pub gpu: &'a Configuration,
    /// `None` if no cell of the run uses CMake.
    pub tools: Option<&'a BuildTools>,
    pub policy: &'a Policy,
    pub jobs: usize,
    pub offline: bool,
    pub cache_dir: &'a Path,
    /// To be called once the compilers are known, and before they run.
    pub configured: &'a Review<'a>,
    pub log: &'a Log<'a>,
}

impl Job<'_> {
    pub fn step<T>(&self, step: Step, work: impl FnOnce() -> Result<T>) -> Result<T> {
        event::step(self.log.observer, self.cell, step, work)
    }

    /// Tries again after a failed step, up to `retries` times.
    pub fn retrying(&self, retries: u32, mut attempt: impl FnMut() -> Result<()>) -> Result<()> {
        for retry in 1..=retries {
            match attempt() {
                Err(error) if error.kind == crate::error::Kind::Step => {
                    self.log
                        .observer
                        .note(&format!("{}; trying again ({retry} of {retries})", error.message));
                }
                other => return other,
            }
        }
        attempt()
    }
}
