//! The first and last steps of planning, for every backend but the project's own.
//!
//! `[tool.scikit-build]` and its variables can shape the wheel of each of them, as with a build tag or a list of packages.

use serde::Serialize;

use super::interface::{BuildPlan, Builder, WheelPlan};
use super::request::Request;
use super::requirements::Requirements;
use super::scikit_build::{Facts, ScikitBuild, TABLE, complete_layout};
use crate::error::{Error, Result};
use crate::stage::Layout;
use crate::toolchain::Tools;

/// A request on its way to being a [`BuildPlan`].
pub struct Planner<'a> {
    pub request: Request<'a>,
    /// `[tool.scikit-build]`, resolved for the request's interpreter.
    pub settings: ScikitBuild,
    pub requirements: Requirements,
    /// The release of scikit-build-core whose behaviour the project asks for.
    pub minimum_version: Option<String>,
    pub warnings: Vec<Error>,
}

impl<'a> Planner<'a> {
    pub fn new(mut request: Request<'a>) -> Result<Self> {
        let Request { project, interpreter, cache_dir, .. } = request;
        let system_cmake = || Some(Tools::new(cache_dir, true, &()).cmake(&Default::default()).ok()?.version);
        let facts = Facts {
            markers: &interpreter.markers,
            abi_flags: &interpreter.abi_flags,
            variables: &request.variables,
            from_sdist: project.source.join("PKG-INFO").is_file(),
            system_cmake: &system_cmake,
        };
        let settings = ScikitBuild::resolve(&project.pyproject.tool(TABLE), &facts)?;
        for (name, variable) in &settings.env {
            if let Some(value) = variable.value(name, &request.variables) {
                request.variables.extend([(name, value)]);
            }
        }
        let uri = url::Url::from_file_path(&project.source).map_or(String::new(), String::from);
        let fill = |text: &String| {
            text.replace("{root:uri}", &uri).replace("{root}", &project.source.to_string_lossy())
        };
        let more = settings.build.requires.iter().map(fill).collect();
        let requirements = Requirements::of(&request, more)?;
        let minimum_version = match settings.minimum_version.as_deref() {
            Some("build-system.requires") => requirements.backend_floor.clone(),
            written => written.map(str::to_owned),
        };
        Ok(Self { request, settings, requirements, minimum_version, warnings: Vec::new() })
    }

    /// The wheel's part of the plan. `py_api` is asked if the recipe has none.
    pub fn wheel(
        &self,
        compiles: bool,
        py_api: impl FnOnce() -> Result<String>,
        layout: Layout,
    ) -> Result<WheelPlan> {
        let written = &self.settings.wheel;
        let purelib = !written.platlib.unwrap_or(compiles);
        Ok(WheelPlan {
            tag: self.request.with_abi3(self.request.tag(purelib, py_api)?)?,
            purelib,
            build_tag: written.build_tag.clone().filter(|tag| !tag.is_empty()),
            layout: complete_layout(layout, &self.settings, &self.request.project.source)?,
            license_files: written.license_files.clone(),
            names_licenses: false,
            minimum_version: self.minimum_version.clone(),
        })
    }

    /// The build's part of the plan. There is no `builder` if nothing compiles.
    pub fn finish(self, builder: Option<impl Builder + Serialize + 'static>) -> BuildPlan {
        let Self { request, requirements, warnings, .. } = self;
        let written = request.project.pyproject.tool(TABLE);
        let mut plan = BuildPlan::new(builder, written, requirements, request.variables);
        plan.warnings = warnings;
        plan
    }
}
