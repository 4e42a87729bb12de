//! CUDA, as NVIDIA's installer, conda, Debian and NVIDIA's wheels lay it out.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use regex::regex;

use super::configuration::{Configuration, Options, cmake_list};
use super::search::{Locator, library, prefix_of, real_folders};
use super::{Arch, Code, Toolkit, Vendor};
use crate::error::{Error, Result};
use crate::system::files::{name_of, real, slashed, symlink};
use crate::system::process::Process;
use crate::system::variables::Variables;
use crate::toolchain::versioned::{expand, numbers};

pub const LOCATOR: Locator = Locator {
    vendor: Vendor::Cuda,
    program: if cfg!(windows) { "nvcc.exe" } else { "nvcc" },
    variables: &["CUDA_HOME", "CUDA_PATH", "CUDACXX"],
    layouts: if cfg!(windows) {
        &["bin", "Library/bin", "nvidia/cu*/bin", "Lib/site-packages/nvidia/cu*/bin"]
    } else {
        &["bin", "nvidia/cu*/bin", "lib/python*/site-packages/nvidia/cu*/bin"]
    },
    usual: if cfg!(windows) {
        &["Program Files/NVIDIA GPU Computing Toolkit/CUDA/v*"]
    } else {
        &["usr/local/cuda", "usr/local/cuda-*", "opt/cuda"]
    },
    inspect,
    naming: "--cuda-path or CUDA_HOME",
};

fn inspect(nvcc: &Path) -> Result<Toolkit> {
    let compiler = beside_its_profile(nvcc)?;
    let root = prefix_of(&compiler).to_owned();
    let banner = Process::new(&compiler).arg("--version").output()?;
    let release = banner.split_once("release ").map(|(_, rest)| numbers(rest));
    let Some(&[major, minor, ..]) = release.as_deref() else {
        return Err(Error::input(format!("{} --version names no release", compiler.display())));
    };
    let library_folders = library_folders(&root);
    let has_dll = library_folders.iter().any(|folder| !expand(folder, &["cudart64_*"]).is_empty());
    if library(&library_folders, "cudart").is_none() && !has_dll {
        return Err(Error::input(format!("{} has nvcc but no libcudart", root.display()))
            .detail("it is in nvidia-cuda-runtime on PyPI, and in cuda-cudart-dev on conda-forge"));
    }
    Ok(Toolkit { vendor: Vendor::Cuda, root, compiler, version: (major, minor), library_folders })
}

/// nvcc looks for `nvcc.profile` beside the name that it was called by, so a link from elsewhere fails.
fn beside_its_profile(nvcc: &Path) -> Result<PathBuf> {
    match nvcc.parent().filter(|bin| bin.join("nvcc.profile").exists()) {
        Some(bin) => Ok(real(bin)?.join(LOCATOR.program)),
        None => Ok(real(nvcc)?),
    }
}

fn library_folders(root: &Path) -> Vec<PathBuf> {
    // CUDA 13 moved the DLLs down from `bin`: to `x64`, and in its wheels to `x86_64`.
    if cfg!(windows) {
        let mut patterns = vec!["bin/x64", "bin/x86_64", "bin"];
        if is_from_wheels(root) {
            patterns.push("../cudnn/bin");
        }
        return real_folders(root, &patterns);
    }
    let target = format!("targets/{ARCH}-linux/lib");
    let multiarch = format!("lib/{ARCH}-linux-gnu");
    let mut patterns = vec![target.as_str()];
    if ARCH == "aarch64" {
        patterns.push("targets/sbsa-linux/lib");
    }
    patterns.extend([multiarch.as_str(), "lib64", "lib"]);
    if is_from_wheels(root) {
        patterns.extend(["../cudnn/lib", "../nccl/lib"]);
    }
    real_folders(root, &patterns)
}

fn is_from_wheels(root: &Path) -> bool {
    root.parent().is_some_and(|parent| parent.ends_with("nvidia"))
        && root.file_name().is_some_and(|name| name.to_string_lossy().starts_with("cu"))
}

/// From the help text, because `--list-gpu-code` leaves out `90a` and `100f`.
pub fn supported(toolkit: &Toolkit) -> Result<Vec<Arch>> {
    let help = Process::new(&toolkit.compiler).arg("--help").output()?;
    // Only the lists count: the prose around them names architectures that nvcc refuses.
    let lists = regex!(r"Allowed values for this option:[^.]*");
    let names = lists.find_iter(&help).flat_map(|list| list.as_str().split('\''));
    let mut names: Vec<&str> = names.filter_map(|word| word.strip_prefix("sm_")).collect();
    names.sort_by_cached_key(|name| (numbers(name), *name));
    names.dedup();
    let archs: Vec<Arch> = names.iter().filter_map(|name| name.parse().ok()).collect();
    if archs.is_empty() {
        return Err(Error::input(format!("{} --help lists no architecture", toolkit.compiler.display())));
    }
    Ok(archs)
}

pub fn configuration(
    toolkit: &Toolkit,
    options: &Options,
    scratch: &Path,
    variables: &Variables,
) -> Result<Configuration> {
    let quick = |arch: &Arch| if options.quick { arch.with_code(Code::Virtual) } else { arch.clone() };
    let archs = cmake_list(options.archs.iter().map(quick));
    let root = slashed(&toolkit.root);
    let compiler = slashed(&toolkit.compiler);
    let mut configuration = Configuration::default();
    configuration.define(&["CMAKE_CUDA_COMPILER"], &compiler);
    configuration.define(&["CMAKE_CUDA_ARCHITECTURES"], &archs);
    configuration.define(&["CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR"], &root);
    // FindCUDAToolkit would try the system's folders before the toolkit's.
    if let Some(cudart) = library(&toolkit.library_folders, "cudart") {
        configuration.define(&["CUDA_CUDART", "CUDA_cudart_LIBRARY"], &slashed(&cudart));
    }
    // Sub-builds get no cache entries, and must not meet another flavour's toolkit.
    configuration.set(&["CUDA_HOME", "CUDA_PATH"], &root);
    configuration.set(&["CUDACXX"], &compiler);
    configuration.set(&["CUDAARCHS"], &archs);
    if options.fast_math {
        configuration.add_flag("CUDAFLAGS", "--use_fast_math", variables);
    }
    choose_host_compiler(&mut configuration, &toolkit.root, variables);
    if is_from_wheels(&toolkit.root) && cfg!(unix) {
        let links = link_libraries(&toolkit.library_folders, &scratch.join("lib"))?;
        let search = match variables.non_blank("LIBRARY_PATH") {
            Some(own) => format!("{links}:{own}"),
            None => links,
        };
        configuration.set(&["LIBRARY_PATH"], &search);
        configuration.prefixes.push(scratch.to_owned());
        let parts = toolkit.library_folders.iter().filter_map(|folder| folder.parent());
        configuration.prefixes.extend(parts.map(Path::to_owned));
    } else {
        configuration.add_prefix(&toolkit.root);
    }
    Ok(configuration)
}

/// Left alone, nvcc takes the `gcc` on PATH, whose C++ library may not be the one that links the result.
fn choose_host_compiler(configuration: &mut Configuration, root: &Path, variables: &Variables) {
    let conda = |name: &str| root.join(format!("bin/{ARCH}-conda-linux-gnu-{name}"));
    configuration.offer_host_compilers(&conda("gcc"), &conda("g++"), variables);
    if ["CUDAHOSTCXX", "NVCC_CCBIN"].iter().any(|name| variables.non_blank(name).is_some()) {
        return;
    }
    let offered = configuration.variables.get("CXX").map(String::as_str);
    let Some(command) = offered.or(variables.non_blank("CXX")) else { return };
    // The compiler may follow a launcher and precede flags: `ccache g++ -m64`.
    let words = command.split_whitespace().take_while(|word| !word.starts_with('-'));
    let find = |name: &str| which::which_in(name, variables.non_blank("PATH"), "/").ok();
    if let Some(host) = find(command).or_else(|| words.last().and_then(find)) {
        configuration.define(&["CMAKE_CUDA_HOST_COMPILER"], &slashed(&host));
    }
}

/// A wheel cannot hold links, so NVIDIA's lack the `libcudart.so` that CMake and the linker ask for.
fn link_libraries(folders: &[PathBuf], links: &Path) -> Result<String> {
    fs_err::create_dir_all(links)?;
    // The last that is linked wins: the first folder's, and there the highest version.
    let mut wanted = std::collections::BTreeMap::new();
    for file in folders.iter().flat_map(|folder| expand(folder, &["lib*"])).rev() {
        let name = name_of(&file);
        if let Some((stem, _)) = name.split_once(".so.") {
            // The versioned name too, since CMake makes this folder the search path of what it builds.
            wanted.insert(links.join(&*name), file.clone());
            wanted.insert(links.join(format!("{stem}.so")), file.clone());
        }
    }
    for entry in fs_err::read_dir(links)? {
        let link = entry?.path();
        if fs_err::read_link(&link).is_ok_and(|target| wanted.get(&link) != Some(&target)) {
            fs_err::remove_file(&link)?;
        }
    }
    for (link, file) in wanted.iter().filter(|(link, _)| !link.is_symlink()) {
        symlink(file, link)?;
    }
    Ok(slashed(links))
}
