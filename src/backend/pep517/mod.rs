//! The project's own build backend, called as pip calls it. It builds each cell in a fresh copy of the project, and the
//! launcher shares the compiles between the cells.

mod build;
mod build_folders;
mod cause;
mod default;
mod genuine;
mod gpu;
#[cfg(unix)]
mod ledger;
#[cfg(unix)]
mod nvcc;
mod outcome;
#[cfg(unix)]
mod outside;
mod plan;
#[cfg_attr(unix, path = "shared.rs")]
#[cfg_attr(windows, path = "unshared.rs")]
mod sharing;
mod systems;
mod unpack;
mod workspace;

use super::interface::{Backend, BuildPlan, Translation, WheelPlan};
use super::{Draft, Request, Survey};
use crate::error::Result;
use crate::event::Observer;
use crate::project::Project;
use crate::stage::Layout;

/// `backend: pep517`.
pub struct Pep517;

impl Backend for Pep517 {
    fn name(&self) -> &'static str {
        "pep517"
    }

    fn works_apart(&self) -> bool {
        true
    }

    fn keys(&self) -> &'static [&'static str] {
        &["config-settings", "accept"]
    }

    fn translate(&self, _setting: &str) -> Option<Translation> {
        Some(Translation::Setting)
    }

    fn is_default_for(&self, project: &Project) -> bool {
        default::suits(project)
    }

    fn complete_metadata(&self, project: &mut Project) -> Result<()> {
        plan::complete_project(project)
    }

    fn plan(&self, request: Request, layout: Layout) -> Result<(BuildPlan, WheelPlan)> {
        plan::plan(request, layout)
    }

    fn recognises(&self, survey: &Survey) -> bool {
        default::recognises(survey)
    }

    fn draft(&self, survey: &Survey, _: &dyn Observer) -> Result<Draft> {
        Ok(default::draft(survey))
    }
}
