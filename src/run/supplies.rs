//! Finds or fetches what a run builds with: interpreters, compilers, emulators, CMake and Ninja.

use std::collections::BTreeSet;

use pep440_rs::{VersionSpecifier, VersionSpecifiers};

use crate::backend::{BuildTools, Flavour};
use crate::emulation::Fetching;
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

    /// Fetches a flavour's compilers, and what runs its programs.
    fn obtain_compilers(&self, plan: &Plan, flavour: &Flavour) -> Result<()> {
        let Self { selection: Selection { cache_dir, variables, .. }, tools, offline, observer } = *self;
        let log = &Log::without_file(observer);
        let compiles = plan.cells_of(flavour).any(|cell| cell.build.builder.is_some());
        if let Some(toolchain) = &flavour.manylinux
            && (compiles || flavour.emulation.is_some())
        {
            manylinux::obtain(toolchain, tools, offline, cache_dir, variables, log)?;
        }
        let Some(emulation) = &flavour.emulation else { return Ok(()) };
        let tests = plan.cells_of(flavour).flat_map(|cell| &cell.tests);
        let interpreters = Vec::from_iter(tests.map(|test| &test.interpreter));
        emulation.obtain(&interpreters, &Fetching { tools, offline, cache_dir, variables, log })
    }

    /// Also fetches compilers and emulators. A platform that the run can do without is given up if they cannot be had.
    pub fn build_tools(&self, plan: &mut Plan) -> Result<Option<BuildTools>> {
        for flavour in Vec::from_iter(plan.outline.flavours().cloned()) {
            if plan.cells_of(&flavour).next().is_some()
                && let Err(error) = self.obtain_compilers(plan, &flavour)
            {
                plan.give_up(&flavour.platform, error)?;
            }
        }
        let tools = self.tools;
        let building = || plan.cells.iter().filter(|cell| cell.build.builder.is_some());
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
