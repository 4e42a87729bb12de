//! The compilers of a build on Windows. Visual Studio is chosen in CMake's words, whichever backend builds.

use std::collections::BTreeMap;
use std::path::Path;

use super::request::Request;
use crate::error::{Error, Result};
use crate::platform::{Os, Platform};
use crate::project::recipe::Text;
use crate::system::process::Process;
use crate::system::variables::Variables;
use crate::toolchain::gpu::Vendor;
use crate::toolchain::msvc;

/// `CMAKE_GENERATOR` with this ending, from CMake's defines or else from the environment.
pub fn generator<'a>(
    ending: &str,
    defines: &'a BTreeMap<String, String>,
    variables: &'a Variables,
) -> Option<&'a str> {
    let name = format!("CMAKE_GENERATOR{ending}");
    defines.get(&name).or(variables.get(&name)).map(String::as_str).filter(|value| !value.is_empty())
}

/// The wheel platform that a value of `-A` stands for.
pub fn platform_name(architecture: &str) -> Option<&'static str> {
    match &*architecture.split(',').next()?.to_lowercase() {
        "x64" => Some("win_amd64"),
        "arm64" => Some("win_arm64"),
        _ => None,
    }
}

/// The cell's environment, with what the compilers add to it.
pub fn with_compilers(request: &Request, defines: &BTreeMap<String, String>) -> Result<Variables> {
    let Request { flavour, variables, .. } = request;
    if let Some(architecture) =
        generator("_PLATFORM", defines, variables).filter(|_| flavour.platform.os == Os::Windows)
    {
        check_architecture(architecture, &flavour.platform)?;
    }
    let has_toolchain_file =
        defines.contains_key("CMAKE_TOOLCHAIN_FILE") || variables.contains_key("CMAKE_TOOLCHAIN_FILE");
    let with_mingw = |compiler: &Path| {
        // Other compilers go by GCC's name, and zig's refuses this option.
        let banner = || Process::new(compiler).arg("--version").output().unwrap_or_default();
        let mut variables = variables.clone();
        if flavour.platform.os == Os::Windows && !has_toolchain_file && banner().contains("Free Software") {
            variables.extend([with_option(&variables, "LDFLAGS", "-Wl,--no-insert-timestamp")]);
        }
        variables
    };
    if Platform::host().os != Os::Windows {
        let compiler = flavour.cross.as_ref().and_then(|cross| cross.c.as_deref());
        return Ok(compiler.map_or(variables.clone(), with_mingw));
    }
    let toolset: Vec<&str> =
        generator("_TOOLSET", defines, variables).unwrap_or_default().split(',').collect();
    let wanted = wanted_studio(request, &toolset)?;
    let defined = |name: &str| defines.get(name).map(String::as_str);
    let set = |name: &str| variables.get(name).map(String::as_str).filter(|value| !value.is_empty());
    let chosen = defined("CMAKE_CXX_COMPILER").or(defined("CMAKE_C_COMPILER")).or(set("CXX")).or(set("CC"));
    let program = chosen.and_then(|path| path.rsplit(['/', '\\']).next()).unwrap_or_default().to_lowercase();
    let is_gnu = program.contains("gcc") || program.contains("g++");
    let msvc =
        if is_gnu && !wanted.is_explicit() { None } else { wanted.find(&flavour.platform, variables)? };

    let cuda = flavour.gpu.as_ref().map(|gpu| &gpu.toolkit).filter(|toolkit| toolkit.vendor == Vendor::Cuda);
    let Some(msvc) = msvc else {
        let has_other = chosen.is_some()
            || has_toolchain_file
            || flavour.cross.is_none() && which::which_in("gcc", set("PATH"), ".").is_ok();
        return match (has_other, cuda) {
            (true, None) => Ok(with_mingw(Path::new(chosen.unwrap_or("gcc")))),
            (true, Some(_)) => Err(Error::input("on Windows nvcc works with Visual Studio's compiler alone")
                .hint("install Visual Studio's C++ tools and leave CC and CXX unset, or pass --cpu-only")),
            (false, _) => Err(Error::input(format!("there is no compiler for {}", flavour.platform.name()))
                .hint("install Visual Studio's C++ tools for it, name their script with --vcvars, or put MinGW's gcc on PATH")),
        };
    };
    // The compilers and the linkers read these themselves. They then write no time into what they make.
    let mut options = vec![("CL", "/Brepro"), ("_LINK_", "/Brepro")];
    if let Some(toolkit) = cuda {
        let flags = ["CUDAFLAGS", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"].map(set);
        let flags =
            Vec::from_iter(flags.into_iter().chain([defined("CMAKE_CUDA_FLAGS")]).flatten()).join(" ");
        msvc.check_cuda(toolkit, &flags)?;
        // Without it, nvcc runs Visual Studio's script again for each file, and gets the default toolset.
        let variable = if toolkit.version < (11, 5) { "CUDAFLAGS" } else { "NVCC_PREPEND_FLAGS" };
        options.extend((!flags.contains("-use-local-env")).then_some((variable, "--use-local-env")));
    }
    let mut added = msvc.variables;
    added.extend(options.into_iter().map(|(name, option)| with_option(variables, name, option)));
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
    Ok(variables.texts().chain(&added).collect())
}

/// The variable's name, and its value with one more option.
fn with_option(variables: &Variables, name: &str, option: &str) -> (String, String) {
    (name.to_owned(), variables.text(name).map_or(option.to_owned(), |own| format!("{own} {option}")))
}

fn check_architecture(architecture: &str, platform: &Platform) -> Result<()> {
    let cure = match platform_name(architecture) {
        Some(name) if name == platform.name() => return Ok(()),
        Some(name) => format!("pass --platform {name}, or remove it"),
        None => "remove it: whlfactory builds for x64 and ARM64".to_owned(),
    };
    let asked = format!("-A or CMAKE_GENERATOR_PLATFORM asks for {architecture}");
    Err(Error::input(format!("{asked}, and the wheel is for {}", platform.name())).hint(cure))
}

/// A flag beats the recipe, which beats the parts of `-T`.
fn wanted_studio(request: &Request, toolset: &[&str]) -> Result<msvc::Request> {
    let Request { project, flags, flavour, placeholders, .. } = request;
    let written = flavour.layer.build.or_default().msvc.or_default();
    let path = |text: Option<&Text>| text.map(|text| placeholders.path(text)).transpose();
    let folders = match (path(written.tools.get())?, path(written.sdk.get())?, written.vcvars.get()) {
        (None, None, _) => None,
        (Some(tools), Some(sdk), None) => Some((tools, sdk)).filter(|_| flags.vcvars.is_none()),
        _ => {
            let error = Error::input("`build.msvc` takes either `vcvars`, or both `tools` and `sdk`");
            return Err(project.file.point_at(error, "msvc:"));
        }
    };
    let exact = toolset.iter().find_map(|part| part.strip_prefix("version="));
    let of_toolset = exact.or(Some(toolset[0]).filter(|name| name.starts_with("v1")));
    let version = request.fill(written.vcvars_ver.get())?;
    Ok(msvc::Request {
        vcvars: flags.vcvars.clone().or(path(written.vcvars.get())?),
        version: flags.vcvars_ver.clone().or(version).or(of_toolset.map(str::to_owned)),
        folders,
    })
}
