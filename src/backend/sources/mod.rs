//! The sources backend: writes a CMake project from the recipe's targets, and hands it to the CMake backend.

mod build;
mod generator;
mod init;
mod lists;
mod options;
mod pattern;
mod plan;
mod targets;

pub use targets::optional_targets;

use super::interface::{Backend, BuildPlan, WheelPlan};
use super::{Draft, Request, Survey};
use crate::error::Result;
use crate::event::Observer;
use crate::stage::Layout;

/// `backend: sources`.
pub struct Sources;

impl Backend for Sources {
    fn name(&self) -> &'static str {
        "sources"
    }

    fn tool(&self) -> &'static str {
        "cmake"
    }

    fn keys(&self) -> &'static [&'static str] {
        &["targets", "generate"]
    }

    fn plan(&self, request: Request, layout: Layout) -> Result<(BuildPlan, WheelPlan)> {
        plan::plan(request, layout)
    }

    fn recognises(&self, _: &Survey) -> bool {
        true
    }

    fn draft(&self, survey: &Survey, observer: &dyn Observer) -> Result<Draft> {
        init::draft(survey, observer)
    }
}
