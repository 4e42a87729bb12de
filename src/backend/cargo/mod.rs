//! The cargo backend: one target folder, in which only what depends on PyO3 compiles for each interpreter.

mod binding;
mod build;
mod command;
mod configuration;
mod crates;
mod folders;
mod init;
mod maturin;
mod messages;
mod observer;
mod options;
mod package;
mod placement;
mod plan;
mod product;
mod rust;
mod units;
mod watch;

pub(super) use binding::Binding;
pub use configuration::rustc_wrapper;
pub(super) use folders::confine_folders;
pub use observer::CargoObserver;

use super::interface::{Backend, BuildPlan, WheelPlan};
use super::{Draft, Request, Survey};
use crate::error::Result;
use crate::event::Observer;
use crate::project::{Project, Pyproject};
use crate::stage::Layout;

/// Refuses a cell whose platform Rust has no standard library for, on behalf of a backend that runs cargo itself.
pub(super) fn check_rust(request: &Request) -> Result<()> {
    rust::Rust::find(request).map(drop)
}

/// `backend: cargo`, which also stands in for maturin.
pub struct Cargo;

impl Backend for Cargo {
    fn name(&self) -> &'static str {
        "cargo"
    }

    fn keys(&self) -> &'static [&'static str] {
        &["module", "features", "cargo"]
    }

    fn is_named_by(&self, pyproject: &Pyproject) -> bool {
        pyproject.has_backend(maturin::MATURIN)
    }

    fn complete_metadata(&self, project: &mut Project) -> Result<()> {
        maturin::complete_project(project)
    }

    fn plan(&self, request: Request, layout: Layout) -> Result<(BuildPlan, WheelPlan)> {
        plan::plan(request, layout)
    }

    fn recognises(&self, survey: &Survey) -> bool {
        survey.has("Cargo.toml")
    }

    fn draft(&self, survey: &Survey, _: &dyn Observer) -> Result<Draft> {
        init::draft(survey)
    }
}
