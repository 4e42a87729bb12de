//! Gathers CMake's arguments from the project, the recipe, the environment and the flags, weakest first.

use globset::Glob;

use super::defines::{Defines, Origin};
use crate::backend::scikit_build::ScikitBuild;
use crate::backend::{Request, visual_studio};
use crate::error::{Error, Result};
use crate::platform::Os;
use crate::project::recipe::Forward;
use crate::system::files::slashed;
use crate::system::process::windows_words;
use crate::system::variables::Variables;

const TOOLCHAIN_FILE: &str = "CMAKE_TOOLCHAIN_FILE:FILEPATH";

pub fn defines(request: &Request, settings: &ScikitBuild) -> Result<Defines> {
    let Request { flags, flavour, variables, .. } = request;
    let mut defines = Defines::new(flavour.gpu.is_some(), flavour.platform.os);
    add_from_project(request, settings, &mut defines)?;
    add_from_recipe(request, &mut defines)?;

    // conda sets a build type in CMAKE_ARGS for every project, and scikit-build-core passes it over too.
    let build_type = defines.build_type.take();
    defines.add_arguments(&arguments(variables)?, Origin::Inherited)?;
    defines.build_type = build_type;

    set_launcher(request, &mut defines)?;
    let from_flags = Vec::from_iter(flags.defines.iter().map(|define| format!("-D{define}")));
    defines.add_arguments(&from_flags, Origin::Ours("-D"))?;

    let has_toolchain_file =
        defines.has("CMAKE_TOOLCHAIN_FILE") || variables.contains_key("CMAKE_TOOLCHAIN_FILE");
    if !has_toolchain_file && let Some(cross) = &flavour.cross {
        if !defines.has("CMAKE_C_COMPILER") && !defines.has("CMAKE_CXX_COMPILER") {
            cross.require(&flavour.platform)?;
        }
        defines.offer_compilers(cross, &flavour.platform);
    }
    defines.offer_platform(&flavour.platform);
    Ok(defines)
}

/// Adds what `[tool.scikit-build]` gives CMake.
fn add_from_project(request: &Request, settings: &ScikitBuild, defines: &mut Defines) -> Result<()> {
    let Request { project, variables, .. } = request;
    if let Some(file) = &settings.cmake.toolchain_file {
        defines.set(TOOLCHAIN_FILE, &slashed(project.source.join(file)), Origin::Inherited)?;
    }
    for (key, define) in &settings.cmake.define {
        if let Some(value) = define.value(variables) {
            defines.set(key, &value, Origin::Inherited)?;
        }
    }
    defines.add_arguments(&settings.cmake.args, Origin::Inherited)
}

/// Adds the recipe's `toolchain-file`, `define` and `forward-env`.
fn add_from_recipe(request: &Request, defines: &mut Defines) -> Result<()> {
    let Request { project, flavour, variables, placeholders, .. } = request;
    let build = flavour.layer.build.or_default();
    if let Some(text) = build.toolchain_file.get() {
        let file = placeholders.path(text)?;
        if !file.is_file() && !project.prepares() {
            let error = Error::input(format!("the toolchain file {} does not exist", file.display()));
            let error = error.hint("paths start at the recipe's folder");
            return Err(project.file.point_at(error, "toolchain-file"));
        }
        defines.set(TOOLCHAIN_FILE, &slashed(file), Origin::Inherited)?;
    }
    for (key, text) in &request.recipe_defines() {
        let outcome =
            placeholders.fill(text).and_then(|value| defines.set(key, &value, Origin::Ours("the recipe")));
        outcome.map_err(|error| project.file.point_at(error, key))?;
    }
    // A forwarded variable that CMake does not use is no mistake, so it does not count as written.
    let written = defines.written.clone();
    for rule in build.forward_env.items() {
        forward(rule, variables, defines).map_err(|error| project.file.point_at(error, "forward-env"))?;
    }
    defines.written = written;
    Ok(())
}

/// The words of `CMAKE_ARGS`.
fn arguments(variables: &Variables) -> Result<Vec<String>> {
    let text = variables.get("CMAKE_ARGS").map_or("", String::as_str);
    let words = if cfg!(windows) { Some(windows_words(text)) } else { shlex::split(text) };
    words.ok_or_else(|| Error::input("cannot split CMAKE_ARGS into words").hint("close its quotes"))
}

fn forward(rule: &Forward, variables: &Variables, defines: &mut Defines) -> Result<()> {
    let origin = Origin::Ours("`forward-env`");
    match rule {
        Forward::Renamed { define, from } => {
            defines.check(define, origin)?;
            if let Some(value) = from.iter().find_map(|name| variables.get(name)) {
                defines.set(define, value, origin)?;
            }
        }
        Forward::Pattern(pattern) => {
            defines.check(pattern, origin)?;
            let glob = Glob::new(pattern).map_err(|error| Error::input(error.to_string()))?.compile_matcher();
            for (name, value) in variables.texts().filter(|(name, _)| glob.is_match(name)) {
                defines.set(name, value, origin)?;
            }
        }
    }
    Ok(())
}

fn set_launcher(request: &Request, defines: &mut Defines) -> Result<()> {
    let Some(program) = request.launcher_path()? else { return Ok(()) };
    let keys = ["C", "CXX", "CUDA", "HIP"].map(|language| format!("CMAKE_{language}_COMPILER_LAUNCHER"));
    // A variable beats the recipe, but not the flag.
    let is_flag = request.flags.launcher.is_some();
    for key in keys.iter().filter(|key| is_flag || !request.variables.contains_key(*key)) {
        defines.set(key, &slashed(&program), Origin::Inherited)?;
    }
    Ok(())
}

/// The platform that `-A` names in the environment.
pub fn generator_platform(variables: &Variables) -> Option<String> {
    if !cfg!(windows) {
        return None;
    }
    let mut defines = Defines::new(false, Os::Windows);
    defines.add_arguments(&arguments(variables).ok()?, Origin::Inherited).ok()?;
    visual_studio::platform_name(visual_studio::generator("_PLATFORM", &defines.values(), variables)?)
}
