//! Resolves what one cell asks of CMake.

use std::path::{Path, PathBuf};

use regex::regex;
use serde::Serialize;

use super::defines::{is_studio, not_ninja};
use super::options::Options;
use super::scikit_build::{Facts, Settings, TABLE};
use super::{arguments, layout, paths};
use crate::backend::interface::{BuildPlan, Builder, WheelPlan};
use crate::backend::requirements::{Requirements, specifiers};
use crate::backend::tag::Tag;
use crate::backend::{Request, visual_studio};
use crate::error::{Error, Result};
use crate::platform::Os;
use crate::project::recipe::Mode;
use crate::python::Implementation;
use crate::stage::Layout;
use crate::system::files::normalize;
use crate::system::limits::TEXT_FILE;
use crate::toolchain::Tools;

/// A request with `[tool.scikit-build]` resolved for its interpreter. Other backends may start from it.
pub struct Planner<'a> {
    pub request: Request<'a>,
    settings: Settings,
    requirements: Requirements,
    /// The release of scikit-build-core whose behaviour the project asks for.
    minimum_version: Option<String>,
    warnings: Vec<Error>,
}

pub fn plan(request: Request, layout: Layout) -> Result<(BuildPlan, WheelPlan)> {
    let mut planner = Planner::new(request)?;
    let Planner { request, settings, .. } = &planner;
    let compiles = settings.wheel.cmake.unwrap_or(true);
    let wheel = planner.wheel(compiles, || Ok(settings.wheel.py_api.clone()), layout)?;
    if !compiles {
        return Ok((planner.finish(None::<Options>), wheel));
    }
    request.refuse_switches()?;
    let lists = normalize(&request.project.source.join(&settings.cmake.source_dir));
    if !lists.join("CMakeLists.txt").is_file() && !request.project.prepares() {
        let hint =
            "name the project's folder; for a crate or plain sources, `whlfactory init` writes a recipe";
        return Err(Error::input(format!("there is no CMakeLists.txt in {}", lists.display())).hint(hint));
    }
    let options = planner.options(lists, &wheel.tag)?;
    planner.add_tools(&options, &wheel.tag)?;
    Ok((planner.finish(Some(options)), wheel))
}

impl<'a> Planner<'a> {
    pub fn new(mut request: Request<'a>) -> Result<Self> {
        let Request { project, interpreter, cache_dir, .. } = request;
        let system_cmake =
            || Tools::new(cache_dir, true, &()).cmake(&Default::default()).ok().map(|it| it.version);
        let facts = Facts {
            markers: &interpreter.markers,
            abi_flags: &interpreter.abi_flags,
            variables: &request.variables,
            from_sdist: project.source.join("PKG-INFO").is_file(),
            system_cmake: &system_cmake,
        };
        let settings = Settings::resolve(&project.pyproject.tool(TABLE), &facts)?;
        for (name, variable) in &settings.env {
            request.variables.extend(variable.value(name, &request.variables).map(|value| (name, value)));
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

    /// `py_api` is asked if the recipe has none.
    pub fn wheel(
        &self,
        compiles: bool,
        py_api: impl FnOnce() -> Result<String>,
        layout: Layout,
    ) -> Result<WheelPlan> {
        let (written, purelib) = (&self.settings.wheel, !self.settings.wheel.platlib.unwrap_or(compiles));
        Ok(WheelPlan {
            tag: self.request.tag(purelib, py_api)?,
            purelib,
            build_tag: written.build_tag.clone().filter(|tag| !tag.is_empty()),
            layout: layout::complete(layout, &self.settings, &self.request.project.source)?,
            license_files: written.license_files.clone(),
            names_licenses: false,
            minimum_version: self.minimum_version.clone(),
        })
    }

    /// For the `CMakeLists.txt` in `lists`, which need not exist yet.
    pub fn options(&self, lists: PathBuf, tag: &Tag) -> Result<Options> {
        let Self { request, settings, .. } = self;
        let (defines, mode) = (arguments::defines(request, settings)?, request.mode().map(Mode::build_type));
        let written = defines.build_type.as_deref().or(settings.cmake.build_type.as_deref());
        let build_type = mode.or(written).unwrap_or("Release").to_owned();
        let version = self.minimum_version.as_ref().and_then(|text| text.parse::<pep440_rs::Version>().ok());
        let strips = version.is_none_or(|it| it.release() >= &[0, 5][..])
            && matches!(&*build_type, "Release" | "MinSizeRel");
        // A mode chosen for debugging beats the project's wish.
        let strip =
            settings.install.strip.filter(|_| matches!(mode, None | Some("Release"))).unwrap_or(strips);
        let install_dir = request.fill(request.flavour.layer.wheel.or_default().install_dir.get())?;
        let install_dir = install_dir.unwrap_or(settings.wheel.install_dir.clone());
        Ok(Options {
            lists,
            build_type,
            defines,
            python_hints: settings.cmake.python_hints.unwrap_or(true),
            search_site: settings.search.site_packages.unwrap_or(true),
            stable_abi: tag.stable_abi,
            targets: [&settings.build.targets[..], &settings.cmake.targets].concat(),
            same_for_all_pythons: request.flavour.layer.build.or_default().same_for_all_pythons.or_default(),
            ninja_arguments: settings.build.tool_args.clone(),
            install_dir: layout::installed_place(&install_dir, "wheel.install-dir")?,
            components: settings.install.components.clone(),
            install_targets: settings.install.targets.clone(),
            strip,
        })
    }

    /// Asks for the CMake, Ninja and compilers that these options need, and checks that they can take the paths.
    pub fn add_tools(&mut self, options: &Options, tag: &Tag) -> Result<()> {
        self.require_versions(options)?;
        let Self { request, requirements, warnings, .. } = self;
        warnings.extend(paths::check(request, options, tag, requirements)?);
        let defines = options.defines.values();
        let generator = visual_studio::generator("", &defines, &request.variables);
        if let Some(name) = generator.filter(|it| request.interpreter.os == Os::Windows && is_studio(it)) {
            warnings.push(not_ninja(name).hint("its -A stands for --platform, and its -T for --vcvars-ver"));
        }
        request.variables = visual_studio::with_compilers(request, &defines)?;
        Ok(())
    }

    pub fn finish(self, builder: Option<impl Builder + Serialize + 'static>) -> BuildPlan {
        let Self { request, requirements, warnings, .. } = self;
        let written = request.project.pyproject.tool(TABLE);
        let mut plan = BuildPlan::new(builder, written, requirements, request.variables);
        plan.warnings = warnings;
        plan
    }

    fn require_versions(&mut self, options: &Options) -> Result<()> {
        let Self { request: Request { interpreter, flavour, .. }, settings, requirements, .. } = self;
        let floors = [
            // For Development.Module.
            Some("3.18".to_owned()),
            // FindPython's stable ABI, and its suffix for PyPy.
            (options.stable_abi.is_some() || interpreter.implementation == Implementation::PyPy)
                .then(|| "3.26.1".to_owned()),
            interpreter.free_threaded.then(|| "3.30.3".to_owned()),
            flavour.gpu.as_ref().map(|gpu| gpu.toolkit.minimum_cmake().to_owned()),
            settings.cmake.minimum_version.clone(),
            // The project's own minimum. A CMakeLists.txt that an earlier run generated does not count.
            minimum_required(&options.lists)?.filter(|_| !options.lists.starts_with(&flavour.tree.root)),
        ];
        let written = settings.cmake.version.clone().filter(|text| text != "CMakeLists.txt");
        for text in floors.into_iter().flatten().map(|floor| format!(">={floor}")).chain(written) {
            requirements.cmake.extend(specifiers(&text, "cmake.version")?);
        }
        // On Windows, older ones and CMake do not agree on UTF-8.
        let floors =
            [Some(if cfg!(windows) { "1.11" } else { "1.10" }), settings.ninja.minimum_version.as_deref()];
        let written = settings.ninja.version.clone();
        for text in floors.into_iter().flatten().map(|floor| format!(">={floor}")).chain(written) {
            requirements.ninja.extend(specifiers(&text, "ninja.version")?);
        }
        Ok(())
    }
}

fn minimum_required(lists: &Path) -> Result<Option<String>> {
    let call = regex!(r#"(?im)^\s*cmake_minimum_required\s*\(\s*VERSION\s+"?(\d+(?:\.\d+)*)"#);
    let text = TEXT_FILE.read_lossy(&lists.join("CMakeLists.txt"))?;
    Ok(call.captures(&text).map(|found| found[1].to_owned()))
}
