//! Resolves what one cell asks of CMake.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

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

/// A request with `[tool.scikit-build]` resolved for its interpreter. It serves any backend that builds with CMake.
pub struct Planner<'a> {
    pub request: Request<'a>,
    settings: Settings,
    requirements: Requirements,
    /// The release of scikit-build-core whose behaviour the project asks for.
    minimum_version: Option<String>,
}

pub fn plan(request: Request, layout: Layout) -> Result<(BuildPlan, WheelPlan)> {
    let planner = Planner::new(request)?;
    let Planner { request, settings, .. } = &planner;
    let compiles = settings.wheel.cmake.unwrap_or(true);
    let wheel = planner.wheel(compiles, || Ok(settings.wheel.py_api.clone()), layout)?;
    let lists = normalize(&request.project.source.join(&settings.cmake.source_dir));
    if compiles {
        request.refuse_switches()?;
        if !lists.join("CMakeLists.txt").is_file() && !request.project.prepares() {
            return Err(Error::input(format!("there is no CMakeLists.txt in {}", lists.display())).hint(
                "name the project's folder; for a crate or plain sources, `whlfactory init` writes a recipe",
            ));
        }
    }
    let options = compiles.then(|| planner.options(lists, &wheel.tag)).transpose()?;
    Ok((planner.finish(options, |options| options, &wheel.tag)?, wheel))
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
        let requirements = Requirements::of(
            &request,
            "scikit-build-core",
            settings.build.requires.iter().map(fill).collect(),
        )?;
        let minimum_version = match settings.minimum_version.as_deref() {
            Some("build-system.requires") => requirements.backend_floor.clone(),
            written => written.map(str::to_owned),
        };
        Ok(Self { request, settings, requirements, minimum_version })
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
        let install_dir = request.flavour.layer.wheel.or_default().install_dir;
        let install_dir = install_dir
            .get()
            .map_or(Ok(settings.wheel.install_dir.clone()), |it| request.placeholders.fill(it))?;
        Ok(Options {
            lists,
            build_type,
            defines,
            python_hints: settings.cmake.python_hints.unwrap_or(true),
            search_site: settings.search.site_packages.unwrap_or(true),
            stable_abi: tag.stable_abi,
            targets: [&settings.build.targets[..], &settings.cmake.targets].concat(),
            ninja_arguments: settings.build.tool_args.clone(),
            retries: request.flavour.layer.build.or_default().retries.or_default(),
            install_dir: layout::installed_place(&install_dir, "wheel.install-dir")?,
            components: settings.install.components.clone(),
            install_targets: settings.install.targets.clone(),
            // A mode chosen for debugging beats the project's wish.
            strip: settings
                .install
                .strip
                .filter(|_| matches!(mode, None | Some("Release")))
                .unwrap_or(strips),
        })
    }

    /// `options_of` gives the builder's settings for CMake.
    pub fn finish<B: Builder + Serialize + 'static>(
        self,
        builder: Option<B>,
        options_of: fn(&B) -> &Options,
        tag: &Tag,
    ) -> Result<BuildPlan> {
        let Self { mut request, settings, mut requirements, .. } = self;
        let mut warnings = Vec::new();
        if let Some(options) = builder.as_ref().map(options_of) {
            require_tools(&request, &settings, options, &mut requirements)?;
            warnings.extend(paths::check(
                &request,
                options,
                request.has_siblings && !tag.is_shared,
                &mut requirements,
            )?);
            let defines = options.defines.values();
            let generator = visual_studio::generator("", &defines, &request.variables);
            if let Some(name) = generator
                .filter(|it| request.interpreter.os == Os::Windows && it.starts_with("Visual Studio"))
            {
                let warning = Error::input(format!(
                    "the generator `{name}` was asked for, and whlfactory always uses Ninja"
                ));
                warnings.push(warning.hint("its -A stands for --platform, and its -T for --vcvars-ver"));
            }
            request.variables = visual_studio::with_compilers(&request, &defines)?;
        }
        let mut plan =
            BuildPlan::new(builder, request.project.pyproject.tool(TABLE), requirements, request.variables);
        plan.warnings = warnings;
        Ok(plan)
    }
}

/// Adds the versions of CMake and Ninja that the cell needs.
fn require_tools(
    request: &Request,
    settings: &Settings,
    options: &Options,
    requirements: &mut Requirements,
) -> Result<()> {
    let Request { interpreter, flavour, .. } = request;
    let floors = [
        // For Development.Module.
        Some("3.18".to_owned()),
        // FindPython's stable ABI, and its suffix for PyPy.
        (options.stable_abi.is_some() || interpreter.implementation == Implementation::PyPy)
            .then(|| "3.26.1".to_owned()),
        interpreter.free_threaded.then(|| "3.30.3".to_owned()),
        flavour.gpu.as_ref().map(|gpu| gpu.toolkit.minimum_cmake().to_owned()),
        settings.cmake.minimum_version.clone(),
        // Not of the lists that an earlier run generated.
        minimum_required(&options.lists)?.filter(|_| !options.lists.starts_with(&flavour.tree.root)),
    ];
    let written = settings.cmake.version.clone().filter(|text| text != "CMakeLists.txt");
    for text in floors.into_iter().flatten().map(|floor| format!(">={floor}")).chain(written) {
        requirements.cmake.extend(specifiers(&text, "cmake.version")?);
    }
    // On Windows, older ones and CMake do not agree on UTF-8.
    let floors = [if cfg!(windows) { "1.11" } else { "1.10" }]
        .into_iter()
        .chain(settings.ninja.minimum_version.as_deref());
    for text in floors.map(|floor| format!(">={floor}")).chain(settings.ninja.version.clone()) {
        requirements.ninja.extend(specifiers(&text, "ninja.version")?);
    }
    Ok(())
}

fn minimum_required(lists: &Path) -> Result<Option<String>> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?im)^\s*cmake_minimum_required\s*\(\s*VERSION\s+"?(\d+(?:\.\d+)*)"#)
            .expect("a valid pattern")
    });
    let text = TEXT_FILE.read_lossy(&lists.join("CMakeLists.txt"))?;
    Ok(CALL.captures(&text).map(|call| call[1].to_owned()))
}
