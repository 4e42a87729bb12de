//! Resolves what one cell asks of CMake.

use std::path::{Path, PathBuf};

use regex::regex;

use super::defines::{is_studio, not_ninja};
use super::options::Options;
use super::{arguments, paths};
use crate::backend::interface::{BuildPlan, WheelPlan};
use crate::backend::planner::Planner;
use crate::backend::requirements::specifiers;
use crate::backend::scikit_build::installed_place;
use crate::backend::tag::Tag;
use crate::backend::{Request, visual_studio};
use crate::error::{Error, Result};
use crate::platform::Os;
use crate::project::recipe::Mode;
use crate::python::Implementation;
use crate::stage::Layout;
use crate::system::files::normalize;
use crate::system::limits::TEXT_FILE;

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
    let options = resolve_options(&planner, lists, &wheel.tag)?;
    add_tools(&mut planner, &options, &wheel.tag)?;
    Ok((planner.finish(Some(options)), wheel))
}

/// The options for the `CMakeLists.txt` in `lists`, which need not exist yet.
pub fn resolve_options(planner: &Planner, lists: PathBuf, tag: &Tag) -> Result<Options> {
    let Planner { request, settings, .. } = planner;
    let defines = arguments::defines(request, settings)?;
    let mode = request.mode().map(Mode::build_type);
    let written = defines.build_type.as_deref().or(settings.cmake.build_type.as_deref());
    let build_type = mode.or(written).unwrap_or("Release").to_owned();
    let strip = match (settings.install.strip, mode) {
        // A mode chosen for debugging beats the project's wish.
        (Some(wish), None | Some("Release")) => wish,
        _ => strips_by_default(planner.minimum_version.as_deref(), &build_type),
    };
    let install_dir = request.fill(request.flavour.layer.wheel.or_default().install_dir.get())?;
    let install_dir = install_dir.unwrap_or(settings.wheel.install_dir.clone());
    Ok(Options {
        lists,
        build_type,
        defines,
        python_hints: settings.cmake.python_hints.unwrap_or(true),
        search_site: settings.search.site_packages.unwrap_or(true),
        stable_abi: tag.stable_abi,
        forced_abi: tag.forced_abi(),
        targets: [&settings.build.targets[..], &settings.cmake.targets].concat(),
        same_for_all_pythons: request.flavour.layer.build.or_default().same_for_all_pythons.or_default(),
        ninja_arguments: settings.build.tool_args.clone(),
        install_dir: installed_place(&install_dir, "wheel.install-dir")?,
        components: settings.install.components.clone(),
        install_targets: settings.install.targets.clone(),
        strip: strip && !request.flavour.has_debug_symbols,
    })
}

/// scikit-build-core strips from its release 0.5 on.
fn strips_by_default(minimum_version: Option<&str>, build_type: &str) -> bool {
    let version = minimum_version.and_then(|text| text.parse::<pep440_rs::Version>().ok());
    version.is_none_or(|version| version.release() >= &[0, 5][..])
        && matches!(build_type, "Release" | "MinSizeRel")
}

/// Asks for the CMake, Ninja and compilers that these options need, and checks that they can take the paths.
pub fn add_tools(planner: &mut Planner, options: &Options, tag: &Tag) -> Result<()> {
    require_cmake(planner, options)?;
    require_ninja(planner)?;
    let Planner { request, requirements, warnings, .. } = planner;
    warnings.extend(paths::check(request, options, tag, requirements)?);
    let defines = options.defines.values();
    if request.interpreter.os == Os::Windows
        && let Some(generator) = visual_studio::generator("", &defines, &request.variables)
        && is_studio(generator)
    {
        warnings.push(not_ninja(generator).hint("its -A stands for --platform, and its -T for --vcvars-ver"));
    }
    request.variables = visual_studio::with_compilers(request, &defines)?;
    Ok(())
}

fn require_cmake(planner: &mut Planner, options: &Options) -> Result<()> {
    let Planner { request: Request { interpreter, flavour, .. }, settings, requirements, .. } = planner;
    // For Development.Module.
    let mut floors = vec!["3.18".to_owned()];
    // For FindPython's stable ABI, and its suffix for PyPy.
    if options.stable_abi.is_some() || interpreter.implementation == Implementation::PyPy {
        floors.push("3.26.1".to_owned());
    }
    if interpreter.free_threaded {
        floors.push("3.30.3".to_owned());
    }
    if let Some(gpu) = &flavour.gpu {
        floors.push(gpu.toolkit.minimum_cmake().to_owned());
    }
    floors.extend(settings.cmake.minimum_version.clone());
    // The project's own minimum. A CMakeLists.txt that an earlier run generated does not count.
    if let Some(floor) = minimum_required(&options.lists)?
        && !options.lists.starts_with(&flavour.tree.root)
    {
        floors.push(floor);
    }
    let written = settings.cmake.version.clone().filter(|text| text != "CMakeLists.txt");
    for text in floors.iter().map(|floor| format!(">={floor}")).chain(written) {
        requirements.cmake.extend(specifiers(&text, "cmake.version")?);
    }
    Ok(())
}

fn require_ninja(planner: &mut Planner) -> Result<()> {
    let Planner { settings, requirements, .. } = planner;
    // On Windows, an older Ninja and CMake do not agree on UTF-8.
    let mut floors = vec![if cfg!(windows) { "1.11" } else { "1.10" }];
    floors.extend(settings.ninja.minimum_version.as_deref());
    for text in floors.iter().map(|floor| format!(">={floor}")).chain(settings.ninja.version.clone()) {
        requirements.ninja.extend(specifiers(&text, "ninja.version")?);
    }
    Ok(())
}

fn minimum_required(lists: &Path) -> Result<Option<String>> {
    let call = regex!(r#"(?im)^\s*cmake_minimum_required\s*\(\s*VERSION\s+"?(\d+(?:\.\d+)*)"#);
    let text = TEXT_FILE.read_lossy(&lists.join("CMakeLists.txt"))?;
    Ok(call.captures(&text).map(|found| found[1].to_owned()))
}
