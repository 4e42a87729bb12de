//! The CMake backend: one Ninja tree, configured again for each interpreter and built under the guard.
//!
//! - Planning: `plan`, from the shared planner, `arguments` and `paths`.
//! - Building: `build` takes a cell through `configure`, `runner` and `install`. Ninja's commands go through the
//!   `launcher`, and so do the `nested` compiles of custom commands.
//! - From cell to cell, and from run to run: `kept` has the rule. `products` records the objects and links with what
//!   they `reads`, and the next cell's `review` proves them or deletes them.
//! - For opening side lanes: `lanes` weighs their cost against the idle jobs.
//! - For skipping a wheel: `outside` says what else to watch.

mod arguments;
mod build;
mod cache;
mod cell;
mod commands;
mod configure;
mod defines;
mod downloads;
mod init;
mod install;
mod kept;
mod lanes;
#[cfg_attr(unix, path = "launcher.rs")]
#[cfg_attr(windows, path = "no_launcher.rs")]
mod launcher;
#[cfg(unix)]
mod nested;
mod once;
mod options;
#[cfg(unix)]
mod output;
mod outside;
mod paths;
mod plan;
mod products;
mod reads;
mod review;
mod runner;
mod search;
mod target;
mod unused;
mod words;

use cell::CmakeBuild;

pub use arguments::generator_platform;
pub use cache::compilers;
pub use configure::offer_toolkit;
pub use defines::{Defines, Origin};
pub use options::Options;
pub use plan::{add_tools, resolve_options};
#[cfg(unix)]
pub use reads::libraries as libraries_named_in;
pub use unused::silencer;

use super::interface::{Backend, BuildPlan, Translation, WheelPlan};
use super::{Draft, Request, Survey, scikit_build};
use crate::error::Result;
use crate::event::Observer;
use crate::stage::Layout;

/// `backend: cmake`, which also stands in for scikit-build-core.
pub struct Cmake;

impl Backend for Cmake {
    fn name(&self) -> &'static str {
        "cmake"
    }

    fn translate(&self, setting: &str) -> Option<Translation> {
        scikit_build::translate(setting)
    }

    fn plan(&self, request: Request, layout: Layout) -> Result<(BuildPlan, WheelPlan)> {
        plan::plan(request, layout)
    }

    fn recognises(&self, survey: &Survey) -> bool {
        init::recognises(survey)
    }

    fn draft(&self, survey: &Survey, _: &dyn Observer) -> Result<Draft> {
        Ok(init::draft(survey))
    }
}
