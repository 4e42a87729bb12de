//! Finds or fetches what a run builds with: interpreters, compilers for an old glibc, CMake and Ninja.

use std::collections::BTreeSet;

use pep440_rs::{VersionSpecifier, VersionSpecifiers};

use crate::backend::BuildTools;
use crate::error::Result;
use crate::event::Observer;
use crate::manylinux;
use crate::plan::{Outline, Plan, Selection};
use crate::project::Project;
use crate::system::process::Log;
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
        let Self { selection, tools, offline, observer } = *self;
        let mut outline = Outline::new(project, selection, observer)?;
        let Outline { platform, interpreters, .. } = &outline;
        if !interpreters.missing.is_empty() && !offline {
            for request in &interpreters.missing {
                interpreters.finder.fetch_for(
                    request,
                    platform,
                    || tools.uv(),
                    &Log::without_file(observer),
                )?;
            }
            outline.look_again(project, selection)?;
        }
        outline.interpreters.check_all_found(&outline.platform)?;
        outline.into_plan(project, selection, observer)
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
