//! The compilers of a build on Windows, and what becomes of settings for CMake's Visual Studio generators.

use std::collections::BTreeMap;

use super::cell::Inputs;
use super::{Cell, cmake};
use crate::backend::Options;
use crate::backend::cmake::{Defines, Origin};
use crate::error::{Error, Result};
use crate::factory::Selection;
use crate::platform::{Os, Platform};
use crate::recipe::Text;
use crate::toolchain::gpu::Vendor;
use crate::toolchain::msvc::Request;

type Variables = BTreeMap<String, String>;

/// `CMAKE_GENERATOR` with this ending, from CMake's arguments or else from the environment.
fn generator<'a>(ending: &str, defines: Option<&'a Defines>, variables: &'a Variables) -> Option<&'a str> {
    let name = format!("CMAKE_GENERATOR{ending}");
    let value = defines.and_then(|defines| defines.generator.get(&name)).or(variables.get(&name));
    value.map(String::as_str).filter(|value| !value.is_empty())
}

/// Ours for the value of `-A`.
fn platform_name(architecture: &str) -> Option<&'static str> {
    match &*architecture.split(',').next()?.to_lowercase() {
        "x64" => Some("win_amd64"),
        "arm64" => Some("win_arm64"),
        _ => None,
    }
}

/// The platform that `-A` names in the environment, where it stands for `--platform`.
pub fn generator_platform(selection: &Selection) -> Option<&'static str> {
    let mut defines = Defines::new(false, Os::Windows);
    defines.add_arguments(&cmake::arguments(&selection.variables).ok()?, Origin::Inherited).ok()?;
    generator("_PLATFORM", Some(&defines), &selection.variables)
        .and_then(platform_name)
        .filter(|_| cfg!(windows))
}

/// The answer to a request for a Visual Studio generator.
pub fn generator_warning(cell: &Cell, selection: &Selection) -> Option<Error> {
    let defines = &cell.backend.as_ref()?.cmake().filter(|_| cell.interpreter.os == Os::Windows)?.defines;
    let name = generator("", Some(defines), &selection.variables)
        .filter(|name| name.starts_with("Visual Studio"))?;
    let warning =
        Error::input(format!("the generator `{name}` was asked for, and whlfactory always uses Ninja"));
    Some(warning.hint("its -A stands for --platform, and its -T for --vcvars-ver"))
}

/// What the compilers add to a cell's environment.
pub fn compiler_variables(inputs: &Inputs, options: &Options) -> Result<Variables> {
    let Inputs { flavour, variables, .. } = inputs;
    let defines = options.cmake().map(|options| &options.defines);
    if let Some(architecture) =
        generator("_PLATFORM", defines, variables).filter(|_| flavour.platform.os == Os::Windows)
    {
        check_architecture(architecture, &flavour.platform)?;
    }
    if Platform::host().os != Os::Windows {
        return Ok(Variables::new());
    }
    let toolset: Vec<&str> =
        generator("_TOOLSET", defines, variables).unwrap_or_default().split(',').collect();
    let request = request(inputs, &toolset)?;
    let defined = |name: &str| defines.and_then(|defines| defines.get(name));
    let set = |name: &str| variables.get(name).map(String::as_str).filter(|value| !value.is_empty());
    let chosen = defined("CMAKE_CXX_COMPILER").or(defined("CMAKE_C_COMPILER")).or(set("CXX")).or(set("CC"));
    let program = chosen.and_then(|path| path.rsplit(['/', '\\']).next()).unwrap_or_default().to_lowercase();
    let is_gnu = program.contains("gcc") || program.contains("g++");
    let msvc =
        if is_gnu && !request.is_explicit() { None } else { request.find(&flavour.platform, variables)? };

    let cuda = flavour.gpu.as_ref().map(|gpu| &gpu.toolkit).filter(|toolkit| toolkit.vendor == Vendor::Cuda);
    let Some(msvc) = msvc else {
        let has_other = chosen.or(defined("CMAKE_TOOLCHAIN_FILE")).or(set("CMAKE_TOOLCHAIN_FILE")).is_some()
            || flavour.cross.is_none() && which::which_in("gcc", set("PATH"), ".").is_ok();
        return match (has_other, cuda) {
            (true, None) => Ok(Variables::new()),
            (true, Some(_)) => Err(Error::input("on Windows nvcc works with Visual Studio's compiler alone")
                .hint("install Visual Studio's C++ tools and leave CC and CXX unset, or pass --cpu-only")),
            (false, _) => Err(Error::input(format!("there is no compiler for {}", flavour.platform.name()))
                .hint("install Visual Studio's C++ tools for it, name their script with --vcvars, or put MinGW's gcc on PATH")),
        };
    };
    if let Some(toolkit) = cuda {
        let flags = ["CUDAFLAGS", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"].map(set);
        msvc.check_cuda(toolkit, &format!("{flags:?} {:?}", defined("CMAKE_CUDA_FLAGS")))?;
    }
    let mut added = msvc.variables;
    let is_clang =
        program.contains("clang-cl") || chosen.is_none() && toolset[0].eq_ignore_ascii_case("ClangCL");
    // Left alone, CMake takes any gcc on PATH before cl.
    for name in ["CC", "CXX"].into_iter().filter(|name| set(name).is_none() && (chosen.is_none() || is_clang))
    {
        added
            .entry(name.to_owned())
            .or_insert(chosen.unwrap_or(if is_clang { "clang-cl" } else { "cl" }).to_owned());
    }
    // One clang-cl serves all architectures.
    for name in ["CFLAGS", "CXXFLAGS"].into_iter().filter(|_| is_clang && flavour.cross.is_some()) {
        let target = format!("--target={}-pc-windows-msvc", flavour.platform.arch);
        added.insert(name.to_owned(), format!("{target} {}", set(name).unwrap_or_default()));
    }
    Ok(added)
}

fn check_architecture(architecture: &str, platform: &Platform) -> Result<()> {
    let cure = match platform_name(architecture) {
        Some(name) if name == platform.name() => return Ok(()),
        Some(name) => format!("pass --platform {name}, or remove it"),
        None => "remove it: whlfactory builds for x64 and ARM64".to_owned(),
    };
    let name = platform.name();
    Err(Error::input(format!(
        "-A or CMAKE_GENERATOR_PLATFORM asks for {architecture}, and the wheel is for {name}"
    ))
    .hint(cure))
}

/// A flag beats the recipe, which beats the parts of `-T`.
fn request(inputs: &Inputs, toolset: &[&str]) -> Result<Request> {
    let Inputs { project, selection, flavour, placeholders, .. } = inputs;
    let written = flavour.layer.build.or_default().msvc.or_default();
    let path = |text: Option<&Text>| text.map(|text| placeholders.path(text)).transpose();
    let folders = match (path(written.tools.get())?, path(written.sdk.get())?, written.vcvars.get()) {
        (None, None, _) => None,
        (Some(tools), Some(sdk), None) => Some((tools, sdk)).filter(|_| selection.vcvars.is_none()),
        _ => {
            let error = Error::input("`build.msvc` takes either `vcvars`, or both `tools` and `sdk`");
            return Err(project.file.point_at(error, "msvc:"));
        }
    };
    let exact = toolset.iter().find_map(|part| part.strip_prefix("version="));
    let generators = exact.or(Some(toolset[0]).filter(|name| name.starts_with("v1")));
    let version = written.vcvars_ver.get().map(|text| placeholders.fill(text)).transpose()?;
    Ok(Request {
        vcvars: selection.vcvars.clone().or(path(written.vcvars.get())?),
        version: selection.vcvars_ver.clone().or(version).or(generators.map(str::to_owned)),
        folders,
    })
}
