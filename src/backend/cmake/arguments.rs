//! Gathers CMake's arguments from the project, the recipe, the environment and the flags, weakest first.

use globset::Glob;

use super::defines::{Defines, Origin};
use super::scikit_build::Settings;
use crate::backend::{Request, visual_studio};
use crate::error::{Error, Result};
use crate::platform::Os;
use crate::project::recipe::Forward;
use crate::system::files::slashed;
use crate::system::process::windows_words;
use crate::system::variables::Variables;

const TOOLCHAIN_FILE: &str = "CMAKE_TOOLCHAIN_FILE:FILEPATH";

pub fn defines(request: &Request, settings: &Settings) -> Result<Defines> {
    let Request { project, flags, flavour, variables, placeholders, .. } = request;
    let mut defines = Defines::new(flavour.gpu.is_some(), flavour.platform.os);
    if let Some(file) = &settings.cmake.toolchain_file {
        defines.set(TOOLCHAIN_FILE, &slashed(project.source.join(file)), Origin::Inherited)?;
    }
    for (key, define) in &settings.cmake.define {
        define.value(variables).map_or(Ok(()), |value| defines.set(key, &value, Origin::Inherited))?;
    }
    defines.add_arguments(&settings.cmake.args, Origin::Inherited)?;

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
    let quick = flavour.gpu.iter().flat_map(|gpu| &gpu.quick_defines).map(|(key, text)| (key.as_str(), text));
    for (key, text) in build.define.entries().chain(quick) {
        let set =
            placeholders.fill(text).and_then(|value| defines.set(key, &value, Origin::Ours("the recipe")));
        set.map_err(|error| project.file.point_at(error, key))?;
    }
    // A variable that happens to be set is no mistake.
    let written = defines.written.clone();
    for rule in build.forward_env.items() {
        forward(rule, variables, &mut defines)
            .map_err(|error| project.file.point_at(error, "forward-env"))?;
    }
    defines.written = written;
    // conda sets a build type there for every project, and scikit-build-core passes it over too.
    let build_type = defines.build_type.take();
    defines.add_arguments(&arguments(variables)?, Origin::Inherited)?;
    defines.build_type = build_type;
    set_launcher(request, &mut defines)?;
    let from_flags = Vec::from_iter(flags.defines.iter().map(|define| format!("-D{define}")));
    defines.add_arguments(&from_flags, Origin::Ours("-D"))?;
    let has_toolchain_file =
        defines.has("CMAKE_TOOLCHAIN_FILE") || variables.contains_key("CMAKE_TOOLCHAIN_FILE");
    if let Some(cross) = flavour.cross.as_ref().filter(|_| !has_toolchain_file) {
        if !defines.has("CMAKE_C_COMPILER") && !defines.has("CMAKE_CXX_COMPILER") {
            cross.require(&flavour.platform)?;
        }
        defines.offer_compilers(cross, &flavour.platform);
    }
    defines.offer_platform(&flavour.platform);
    Ok(defines)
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
            let value = from.iter().find_map(|name| variables.get(name));
            value.map_or(Ok(()), |value| defines.set(define, value, origin))
        }
        Forward::Pattern(pattern) => {
            defines.check(pattern, origin)?;
            let glob = Glob::new(pattern).map_err(|error| Error::input(error.to_string()))?.compile_matcher();
            let mut matching = variables.texts().filter(|(name, _)| glob.is_match(name));
            matching.try_for_each(|(name, value)| defines.set(name, value, origin))
        }
    }
}

fn set_launcher(request: &Request, defines: &mut Defines) -> Result<()> {
    let Some(program) = request.launcher_path()? else { return Ok(()) };
    let keys = ["C", "CXX", "CUDA", "HIP"].map(|language| format!("CMAKE_{language}_COMPILER_LAUNCHER"));
    // A variable beats the recipe, but not the flag.
    let is_flag = request.flags.launcher.is_some();
    let mut unset = keys.iter().filter(|key| is_flag || !request.variables.contains_key(*key));
    unset.try_for_each(|key| defines.set(key, &slashed(&program), Origin::Inherited))
}

/// The platform that `-A` names in the environment.
pub fn generator_platform(variables: &Variables) -> Option<&'static str> {
    let mut defines = Defines::new(false, Os::Windows);
    defines.add_arguments(&arguments(variables).ok()?, Origin::Inherited).ok()?;
    let name =
        visual_studio::platform_name(visual_studio::generator("_PLATFORM", &defines.values(), variables)?);
    name.filter(|_| cfg!(windows))
}
