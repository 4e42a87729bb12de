//! What the run gives a backend to build one cell.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::built::Compiler;
use super::request::Flavour;
use super::sharing::Sharing;
use super::writes::Writes;
use crate::error::{Error, Kind, Result};
use crate::event::{self, Step};
use crate::fingerprint::{Changes, Snapshot, Toolchain};
use crate::guard::Policy;
use crate::outside::Prefix;
use crate::project::CopyRules;
use crate::python::{Environment, Interpreter};
use crate::stage::{Layout, Values};
use crate::system::jobs::Jobs;
use crate::system::process::Log;
use crate::system::variables::Variables;
use crate::toolchain::Tool;
use crate::toolchain::gpu::Configuration;
use crate::tree::Tree;
use crate::uv::Uv;

/// The CMake and Ninja of a run. All cells use the same, since a Ninja of another version would discard the log.
pub struct BuildTools {
    pub cmake: Tool,
    pub ninja: Tool,
}

/// What is the same for every build of a run.
pub struct Services<'a> {
    /// `None` if no cell of the run asks for them.
    pub tools: Option<&'a BuildTools>,
    pub jobs: &'a Jobs,
    pub sharing: &'a Sharing,
    pub offline: bool,
    pub cache_dir: &'a Path,
    /// For a builder that works in a copy of the project.
    pub copying: &'a CopyRules,
    /// The environment that whlfactory was started in.
    pub inherited: &'a Variables,
}

/// What a backend needs to tell how this build differs from the tree's last.
#[derive(Clone, Copy)]
pub struct History<'a> {
    /// A key of the settings, flags and variables that the user has given. It is the same for all interpreters.
    pub intent: &'a str,
    pub project: &'a Snapshot,
    pub changes: &'a Changes,
    /// Whether an earlier cell of this run has used the tree.
    pub is_later: bool,
}

/// Where a cell stands among the others of its run.
#[derive(Clone, Copy)]
pub struct Position {
    /// The cell's index in the order of building.
    pub order: usize,
    /// How many cells may be building at once.
    pub lanes: usize,
    /// Whether it is in a side lane that has opened only for an idle job, before any build has shown that one pays.
    /// The builder may then give the lane up, with `Error::needless_lane`.
    pub is_lane_on_trial: bool,
}

/// What the commands of one cell's build run with.
#[derive(Clone, Copy)]
pub struct CommandEnv<'a> {
    /// The build requirements. Its Python runs on this machine, also in a cross build.
    pub venv: &'a Environment,
    /// For installing more into `venv`.
    pub uv: &'a Uv,
    pub variables: &'a Variables,
    /// An empty folder with a short path, which no other cell sees. It is the `TMPDIR` of `variables`.
    pub temporary: &'a Path,
    pub gpu: &'a Configuration,
    /// The outside libraries that `variables` lead to, for a tool that reads no such variable.
    pub prefixes: &'a [Prefix],
}

/// What is known of a cell's wheel before its build.
#[derive(Clone, Copy)]
pub struct WheelFacts<'a> {
    /// The project's name and version. They are empty for a builder that makes the wheel.
    pub values: &'a Values,
    /// The layouts of the wheel and of an SDK archive. Their rules take files from the tree.
    pub layouts: &'a [&'a Layout],
}

/// All that a backend is given to build one cell.
#[derive(Clone, Copy)]
pub struct CellBuild<'a> {
    pub id: &'a str,
    pub position: Position,
    pub source: &'a Path,
    pub flavour: &'a Flavour,
    pub tree: &'a Tree,
    pub interpreter: &'a Interpreter,
    pub env: CommandEnv<'a>,
    pub wheel: WheelFacts<'a>,
    pub policy: &'a Policy,
    pub history: History<'a>,
    pub services: &'a Services<'a>,
    pub log: &'a Log<'a>,
    pub writes: Writes<'a>,
}

impl CellBuild<'_> {
    /// Where the cell's files are to go. It does not exist yet.
    pub fn installed(&self) -> PathBuf {
        self.tree.installed(&self.interpreter.name())
    }

    pub fn step<T>(&self, step: Step, work: impl FnOnce() -> Result<T>) -> Result<T> {
        event::step(self.log.observer, self.id, step, work)
    }

    /// Call once the compilers are known, and before they run. It refuses a stage rule that can never match, given
    /// whether the build `may_write` at or under a path.
    pub fn check_configured(
        &self,
        compilers: &BTreeMap<String, Compiler>,
        may_write: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        Toolchain::add_compilers(&self.tree.states(), compilers.values().map(|compiler| &compiler.path))?;
        for rule in self.wheel.layouts.iter().flat_map(|layout| &layout.rules) {
            rule.check_early(&may_write)?;
        }
        Ok(())
    }

    /// Call before the guard is shown any compile of this build.
    pub fn enter_history(&self) {
        let project = &self.history.project.digest;
        self.services.sharing.enter(
            self.flavour,
            self.position.order,
            &self.interpreter.name(),
            self.source,
            project,
        );
    }

    /// Call when the guard has been shown all compiles of this build.
    pub fn leave_history(&self) -> Result<()> {
        self.services.sharing.leave(self.flavour, self.position.order, &self.interpreter.name())
    }

    /// Sends the cell back to its flavour's own tree, if it is in a side lane.
    pub fn refuse_side_lane(&self, reason: impl FnOnce() -> String) -> Result<()> {
        if self.tree.is_side() { Err(Error::guard(reason())) } else { Ok(()) }
    }

    /// Tries again after a failed step, as often as `build.retries` allows.
    pub fn retrying(&self, mut attempt: impl FnMut() -> Result<()>) -> Result<()> {
        let retries = self.flavour.layer.build.or_default().retries.or_default();
        for retry in 1..=retries {
            match attempt() {
                Err(Error { kind: Kind::Step, message, .. }) => {
                    self.log.observer.note(&format!("{message}; trying again ({retry} of {retries})"));
                }
                other => return other,
            }
        }
        attempt()
    }

    /// The error for a build tool that has failed. `evidence`, if there is any, replaces the tool's last lines.
    pub fn failed(&self, error: Error, evidence: Vec<String>) -> Error {
        let details = if evidence.is_empty() { error.details } else { evidence };
        Error { details, ..error }.context(format!("the build of {} failed", self.id))
    }
}
