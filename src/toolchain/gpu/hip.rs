//! HIP, as ROCm lays it out (flat, or under `hip/` as before ROCm 5.2) and as Debian does.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use super::configuration::{Configuration, Options, cmake_list};
use super::search::{Locator, library, prefix_of, real_folders};
use super::{Arch, Toolkit, Vendor};
use crate::error::{Error, Result};
use crate::system::files::{real, slashed};
use crate::system::process::Process;
use crate::system::variables::Variables;
use crate::toolchain::versioned::{expand, numbers};

pub const LOCATOR: Locator = Locator {
    vendor: Vendor::Hip,
    program: "hipcc",
    variables: &["ROCM_PATH", "HIP_PATH"],
    layouts: &["bin", "hip/bin"],
    usual: &["opt/rocm", "opt/rocm-*"],
    inspect,
    naming: "ROCM_PATH or the recipe's gpu.path",
};

fn inspect(hipcc: &Path) -> Result<Toolkit> {
    let hipcc = real(hipcc)?;
    let prefix = prefix_of(&hipcc);
    let root = match prefix.parent() {
        Some(above) if prefix.ends_with("hip") => above.to_owned(),
        _ => prefix.to_owned(),
    };
    let library_folders = real_folders(&root, &[&format!("lib/{ARCH}-linux-gnu"), "lib", "lib64", "hip/lib"]);
    let has_runtime = library(&library_folders, "amdhip64").is_some();
    let version = if has_runtime { version(&root) } else { None };
    let Some(version) = version else {
        let root = root.display();
        return Err(Error::input(format!("{root} has hipcc but lacks HIP's headers or libamdhip64"))
            .detail("they are in ROCm's hip-dev, and in Debian's libamdhip64-dev"));
    };
    let compiler = match own_clang(&root) {
        Some(clang) => clang,
        None => clang_behind(&hipcc)?,
    };
    Ok(Toolkit { vendor: Vendor::Hip, root, compiler, version, library_folders })
}

/// ROCm's release where it is recorded, else HIP's.
fn version(root: &Path) -> Option<(u32, u32)> {
    let headers = expand(root, &["hip/include/hip/hip_version.h", "include/hip/hip_version.h"]);
    let of_hip = headers.iter().find_map(|header| {
        let header = fs_err::read_to_string(header).ok()?;
        let part = |name: &str| numbers(header.split_once(name)?.1).first().copied();
        part("define HIP_VERSION_MAJOR").zip(part("define HIP_VERSION_MINOR"))
    })?;
    match numbers(&fs_err::read_to_string(root.join(".info/version")).unwrap_or_default())[..] {
        [major, minor, ..] => Some((major, minor)),
        _ => Some(of_hip),
    }
}

fn own_clang(root: &Path) -> Option<PathBuf> {
    expand(root, &["llvm/bin/clang++", "lib/llvm/bin/clang++"]).into_iter().next()
}

/// CMake refuses hipcc itself, and a distribution's hipcc calls one particular Clang of the system's.
fn clang_behind(hipcc: &Path) -> Result<PathBuf> {
    // With no architecture given, hipcc would go looking for a GPU.
    let said = Process::new(hipcc)
        .args(["--offload-arch=gfx906", "--version"])
        .envs([("HIPCC_VERBOSE", "1"), ("HIP_PLATFORM", "amd")])
        .env_remove("ROCM_PATH")
        .env_remove("HIP_PATH")
        .output()?;
    let command = said.lines().find_map(|line| line.strip_prefix("hipcc-cmd:")).and_then(shlex::split);
    let clang = command.and_then(|words| words.into_iter().next()).map(PathBuf::from);
    clang.ok_or_else(|| Error::input(format!("{} does not say which Clang it calls", hipcc.display())))
}

/// The folder of bitcode that Clang links into every kernel.
fn device_libraries(toolkit: &Toolkit) -> Result<PathBuf> {
    let clang = real(&toolkit.compiler)?;
    let mut resources = expand(prefix_of(&clang), &["lib/clang/*/lib", "lib/clang/*"]);
    // From ROCm 7.9 on, it is at the top of LLVM's own folder.
    resources.push(prefix_of(&clang).to_owned());
    let bases = [&toolkit.root].into_iter().chain(&toolkit.library_folders).chain(&resources);
    bases.map(|base| base.join("amdgcn/bitcode")).find(|folder| folder.is_dir()).ok_or_else(|| {
        Error::input(format!("{toolkit} in {} has no amdgcn/bitcode folder", toolkit.root.display()))
            .hint("install rocm-device-libs")
    })
}

/// Clang names more processors than it can build for: each needs its own device library.
pub fn supported(toolkit: &Toolkit) -> Result<Vec<Arch>> {
    let folder = device_libraries(toolkit)?;
    let files = expand(&folder, &["oclc_isa_version_*"]);
    let names = files.iter().filter_map(|file| file.file_stem()?.to_str()?.strip_prefix("oclc_isa_version_"));
    let mut names: Vec<&str> = names.collect();
    names.sort_by_key(|name| (name.len(), *name));
    if names.is_empty() {
        return Err(Error::input(format!("{} has no processor's device library", folder.display()))
            .hint("install rocm-device-libs"));
    }
    Ok(names.iter().map(|name| Arch::Amd(format!("gfx{name}"))).collect())
}

pub fn configuration(toolkit: &Toolkit, options: &Options, variables: &Variables) -> Result<Configuration> {
    let count = if options.quick { 1 } else { options.archs.len() };
    let archs = cmake_list(options.archs.iter().take(count).cloned());
    let root = slashed(&toolkit.root);
    let compiler = slashed(&toolkit.compiler);
    let under_hip = toolkit.root.join("hip");
    let is_flat = toolkit.root.join("include/hip").is_dir();
    let hip = if is_flat { &toolkit.root } else { &under_hip };
    let mut configuration = Configuration::default();
    configuration.define(&["CMAKE_HIP_COMPILER"], &compiler);
    configuration.define(&["CMAKE_HIP_PLATFORM"], "amd");
    configuration.define(&["CMAKE_HIP_COMPILER_ROCM_ROOT", "ROCM_PATH"], &root);
    // The last two are what `find_package(hip)` reads.
    configuration.define(&["CMAKE_HIP_ARCHITECTURES", "GPU_TARGETS", "AMDGPU_TARGETS"], &archs);
    // ROCm 5's package asks for policies that CMake 4 has dropped.
    configuration.define(&["CMAKE_POLICY_VERSION_MINIMUM"], "3.5");
    // Clang reads these itself, so they hold even where a project replaces CMAKE_HIP_FLAGS.
    configuration.set(&["ROCM_PATH"], &root);
    configuration.set(&["HIP_PATH"], &slashed(hip));
    configuration.set(&["HIP_DEVICE_LIB_PATH"], &slashed(&device_libraries(toolkit)?));
    configuration.set(&["HIP_PLATFORM"], "amd");
    configuration.set(&["HIPCXX"], &compiler);
    if options.fast_math {
        // On the link, a bare -ffast-math would change the arithmetic of the whole process.
        configuration.add_flag("HIPFLAGS", "-Xarch_device -ffast-math", variables);
    }
    if let Some(clang) = own_clang(&toolkit.root) {
        configuration.offer_host_compilers(&clang.with_file_name("clang"), &clang, variables);
    }
    configuration.add_prefix(&toolkit.root);
    configuration.add_prefix(hip);
    // CMake loads HIP's packages before it has learnt the name of a multiarch folder.
    for packages in expand(&toolkit.root, &[format!("lib/{ARCH}-linux-gnu/cmake")]) {
        configuration.add_prefix(&packages);
    }
    Ok(configuration)
}
