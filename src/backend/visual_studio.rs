//! The compilers of a build on Windows. Visual Studio is chosen in CMake's words, whichever backend builds.

use std::collections::BTreeMap;
use std::path::Path;

use super::request::{Flavour, Request};
use crate::error::{Error, Result};
use crate::platform::{Os, Platform};
use crate::project::recipe::Text;
use crate::system::process::Process;
use crate::system::variables::Variables;
use crate::toolchain::gpu::{Toolkit, Vendor};
use crate::toolchain::msvc::{self, Msvc};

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
pub fn platform_name(architecture: &str) -> Option<String> {
    let processor = architecture.split(',').next()?.to_lowercase();
    Platform::of_windows_architecture(&processor).map(|platform| platform.name())
}

/// The cell's environment, with what the compilers add to it.
pub fn with_compilers(request: &Request, defines: &BTreeMap<String, String>) -> Result<Variables> {
    let Request { flavour, variables, .. } = request;
    if flavour.platform.os == Os::Windows
        && let Some(architecture) = generator("_PLATFORM", defines, variables)
    {
        check_architecture(architecture, &flavour.platform)?;
    }
    let choice = CompilerChoice { flavour, defines, variables };
    if Platform::host().os != Os::Windows {
        return Ok(match flavour.cross.as_ref().and_then(|cross| cross.c.as_deref()) {
            Some(compiler) => choice.with_mingw(compiler),
            None => variables.clone(),
        });
    }
    let wanted = wanted_studio(request, &choice.toolset())?;
    let program = choice.program();
    let is_gnu = program.contains("gcc") || program.contains("g++");
    if is_gnu && !wanted.is_explicit() {
        return choice.without_studio();
    }
    match wanted.find(&flavour.platform, variables)? {
        Some(msvc) => choice.with_studio(msvc),
        None => choice.without_studio(),
    }
}

/// What the user has said of a flavour's compilers, in CMake's defines and in the environment.
struct CompilerChoice<'a> {
    flavour: &'a Flavour,
    defines: &'a BTreeMap<String, String>,
    variables: &'a Variables,
}

impl CompilerChoice<'_> {
    fn define(&self, name: &str) -> Option<&str> {
        self.defines.get(name).map(String::as_str)
    }

    /// An empty variable counts as unset.
    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn compiler(&self) -> Option<&str> {
        let defined = self.define("CMAKE_CXX_COMPILER").or(self.define("CMAKE_C_COMPILER"));
        defined.or(self.variable("CXX")).or(self.variable("CC"))
    }

    /// The compiler's file name in lower case. Empty if none is named.
    fn program(&self) -> String {
        self.compiler().and_then(|path| path.rsplit(['/', '\\']).next()).unwrap_or_default().to_lowercase()
    }

    /// The parts of `-T`. There is always a first, which may be empty.
    fn toolset(&self) -> Vec<&str> {
        generator("_TOOLSET", self.defines, self.variables).unwrap_or_default().split(',').collect()
    }

    fn has_toolchain_file(&self) -> bool {
        self.defines.contains_key("CMAKE_TOOLCHAIN_FILE")
            || self.variables.contains_key("CMAKE_TOOLCHAIN_FILE")
    }

    fn cuda(&self) -> Option<&Toolkit> {
        self.flavour.gpu.as_ref().map(|gpu| &gpu.toolkit).filter(|toolkit| toolkit.vendor == Vendor::Cuda)
    }

    /// The environment for `compiler`. If that is MinGW's, its linker is told to write no time into a DLL, so that
    /// wheels are reproducible.
    fn with_mingw(&self, compiler: &Path) -> Variables {
        // Other compilers go by GCC's name, and zig's refuses the option.
        let is_gcc =
            || Process::new(compiler).arg("--version").output().unwrap_or_default().contains("Free Software");
        let mut variables = self.variables.clone();
        if self.flavour.platform.os == Os::Windows && !self.has_toolchain_file() && is_gcc() {
            variables.extend([with_option(self.variables, "LDFLAGS", "-Wl,--no-insert-timestamp")]);
        }
        variables
    }

    fn without_studio(&self) -> Result<Variables> {
        let has_gcc = || which::which_in("gcc", self.variable("PATH"), ".").is_ok();
        let has_other = self.compiler().is_some()
            || self.has_toolchain_file()
            || (self.flavour.cross.is_none() && has_gcc());
        if !has_other {
            let hint = "install Visual Studio's C++ tools for it, name their script with --vcvars, \
                or put MinGW's gcc on PATH";
            return Err(
                Error::input(format!("there is no compiler for {}", self.flavour.platform.name())).hint(hint)
            );
        }
        if self.cuda().is_some() {
            return Err(Error::input("on Windows nvcc works with Visual Studio's compiler alone")
                .hint("install Visual Studio's C++ tools and leave CC and CXX unset, or pass --cpu-only"));
        }
        Ok(self.with_mingw(Path::new(self.compiler().unwrap_or("gcc"))))
    }

    fn with_studio(&self, msvc: Msvc) -> Result<Variables> {
        // The compilers and the linkers read these themselves. They then write no time into what they make.
        let mut options = vec![("CL", "/Brepro"), ("_LINK_", "/Brepro")];
        if let Some(toolkit) = self.cuda() {
            let flags = self.cuda_flags();
            msvc.check_cuda(toolkit, &flags)?;
            // Without this option, nvcc runs Visual Studio's script again for each file, and gets the default toolset.
            if !flags.contains("-use-local-env") {
                let variable = if toolkit.version < (11, 5) { "CUDAFLAGS" } else { "NVCC_PREPEND_FLAGS" };
                options.push((variable, "--use-local-env"));
            }
        }
        let mut added = msvc.variables;
        added.extend(options.into_iter().map(|(name, option)| with_option(self.variables, name, option)));

        let chosen = self.compiler();
        let is_clang = self.program().contains("clang-cl")
            || (chosen.is_none() && self.toolset()[0].eq_ignore_ascii_case("ClangCL"));
        // Left alone, CMake takes any gcc on PATH before cl.
        if chosen.is_none() || is_clang {
            let compiler = chosen.unwrap_or(if is_clang { "clang-cl" } else { "cl" });
            for name in ["CC", "CXX"].into_iter().filter(|name| self.variable(name).is_none()) {
                added.entry(name.to_owned()).or_insert(compiler.to_owned());
            }
        }
        // One clang-cl serves all architectures.
        if is_clang && self.flavour.cross.is_some() {
            let target = format!("--target={}-pc-windows-msvc", self.flavour.platform.arch);
            for name in ["CFLAGS", "CXXFLAGS"] {
                added
                    .insert(name.to_owned(), format!("{target} {}", self.variable(name).unwrap_or_default()));
            }
        }
        Ok(self.variables.texts().chain(&added).collect())
    }

    /// All of the user's options for nvcc.
    fn cuda_flags(&self) -> String {
        let variables =
            ["CUDAFLAGS", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"].map(|name| self.variable(name));
        let flags = variables.into_iter().chain([self.define("CMAKE_CUDA_FLAGS")]).flatten();
        Vec::from_iter(flags).join(" ")
    }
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
        (Some(_), Some(_), None) if flags.vcvars.is_some() => None,
        (Some(tools), Some(sdk), None) => Some((tools, sdk)),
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
