//! Finds or fetches what a run builds with: interpreters, compilers for an old glibc, CMake and Ninja.

use std::collections::BTreeSet;

use pep440_rs::{VersionSpecifier, VersionSpecifiers};

use crate::backend::BuildTools;
use crate::error::Result;
use crate::event::Observer;
use crate::manylinux;
use crate::plan::{LeftOut, Outline, Plan, Selection, Target};
use crate::project::Project;
use crate::system::process::{Log, check_interrupt};
use crate::toolchain::Tools;

/// The services of fetching.
pub struct Supplier<'a> {
    pub selection: &'a Selection,
    pub tools: &'a Tools<'a>,
    pub offline: bool,
    pub observer: &'a dyn Observer,
}

impl Supplier<'_> {
    /// Fetches the interpreters that are missing.
    pub fn plan(&self, project: &Project) -> Result<Plan> {
        let Self { selection, offline, observer, .. } = *self;
        let mut outline = Outline::new(project, selection, observer)?;
        outline.give_up_unfetchable(offline)?;
        for target in outline.targets.iter_mut().filter(|target| !target.interpreters.missing.is_empty()) {
            outline.left_out.extend(self.fetch_interpreters(target)?);
            target.look_again(project, selection)?;
        }
        // What a fetch has brought may still not be what was asked for.
        outline.give_up_unfetchable(true)?;
        outline.into_plan(project, selection, observer)
    }

    /// Returns those that could not be fetched, and that the run can do without.
    fn fetch_interpreters(&self, target: &mut Target) -> Result<Vec<LeftOut>> {
        let log = Log::without_file(self.observer);
        let mut left_out = Vec::new();
        for request in target.interpreters.missing.clone() {
            let fetched =
                target.interpreters.finder.fetch_for(&request, &target.platform, || self.tools.uv(), &log);
            check_interrupt()?;
            if let Err(error) = fetched {
                left_out.push(target.give_up(&request, error)?);
            }
        }
        Ok(left_out)
    }

    /// Also fetches the compilers of `--manylinux`.
    pub fn build_tools(&self, plan: &Plan) -> Result<Option<BuildTools>> {
        let Self { selection: Selection { cache_dir, variables, .. }, tools, offline, observer } = *self;
        let building = || plan.cells.iter().filter(|cell| cell.build.builder.is_some());
        let mut toolchains = Vec::from_iter(building().flat_map(|cell| &cell.flavour.manylinux));
        toolchains.dedup();
        for toolchain in toolchains {
            manylinux::obtain(toolchain, tools, offline, cache_dir, variables, &Log::without_file(observer))?;
        }
        let merged =
            |all: BTreeSet<&VersionSpecifier>| VersionSpecifiers::from_iter(all.into_iter().cloned());
        let cmake = merged(building().flat_map(|cell| &cell.build.requirements.cmake).collect());
        let ninja = merged(building().flat_map(|cell| &cell.build.requirements.ninja).collect());
        if cmake.is_empty() {
            return Ok(None);
        }
        Ok(Some(BuildTools { cmake: tools.cmake(&cmake)?, ninja: tools.ninja(&ninja)? }))
    }
}
