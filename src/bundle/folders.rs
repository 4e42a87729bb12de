//! The folders of this machine in which libraries may lie.

use std::path::{Path, PathBuf};

use super::name;
use super::place::after_origin;
use crate::binary::Library;
use crate::platform::{Os, Platform};
use crate::system::files::{children, real};

/// The library folders of CUDA's toolkit, cuDNN's installer, TensorRT, conda and OpenCV.
const WINDOWS: [&str; 13] = [
    "bin",
    "bin/{}",
    "bin/x86_64",
    "bin/1?.*",
    "bin/1?.*/{}",
    "lib",
    "lib/{}",
    "Library/bin",
    "Library/bin/{}",
    "nvvm/bin",
    "nvvm/bin/{}",
    "extras/CUPTI/lib64",
    "{}/vc*/bin",
];

/// The library folders on other systems. `{}` stands for the architecture's folder in both lists.
const UNIX: [&str; 6] = ["lib64", "lib", "lib/{}", "targets/*/lib", "nvvm/lib64", "extras/CUPTI/lib64"];

/// The existing paths that a pattern with globs stands for.
pub fn expand(pattern: &Path) -> Vec<PathBuf> {
    if pattern.exists() {
        return vec![pattern.to_owned()];
    }
    let Some(parent) = pattern.parent() else { return Vec::new() };
    let Ok(glob) = name::glob(&name::of(pattern), false) else { return Vec::new() };
    let children = expand(parent).into_iter().flat_map(|folder| children(&folder));
    children.filter(|child| glob.is_match(name::of(child))).collect()
}

/// An entry of `runtime.search`, and the folders in or beside it that usually hold libraries.
pub fn library_folders(prefix: &Path, platform: &Platform) -> Vec<PathBuf> {
    let multiarch = platform.multiarch();
    let (below, arch, site): (&[&str], &str, _) = match platform.os {
        Os::Windows => (&WINDOWS, platform.windows_architecture(), "Lib"),
        _ => (&UNIX, &multiarch, "lib/python*"),
    };
    let mut folders = vec![prefix.to_owned()];
    folders.extend(below.iter().flat_map(|folder| expand(&prefix.join(folder.replace("{}", arch)))));
    let sites = [prefix.to_owned()].into_iter().chain(expand(&prefix.join(site).join("site-packages")));
    folders.extend(sites.flat_map(|site| wheel_folders(&site)));
    folders.extend(sibling_wheels(prefix));
    folders
}

fn wheel_folders(site: &Path) -> Vec<PathBuf> {
    let folders = ["nvidia/*/lib", "nvidia/*/bin", "nvidia/*/bin/*64", "tensorrt*_libs"];
    folders.iter().flat_map(|folder| expand(&site.join(folder))).collect()
}

/// For a folder inside one of NVIDIA's wheels, the library folders of the wheels installed with it.
pub fn sibling_wheels(folder: &Path) -> Vec<PathBuf> {
    let site = folder.ancestors().take(4).find(|folder| folder.ends_with("nvidia")).and_then(Path::parent);
    site.map(wheel_folders).unwrap_or_default()
}

/// Where the linker and the loader look by themselves. This machine's libraries are not another platform's.
pub fn system_folders(platform: &Platform) -> Vec<PathBuf> {
    let mut folders = match platform.os {
        Os::Linux if *platform == Platform::host() => linux_folders(&platform.multiarch()),
        Os::Windows if Platform::host().os == Os::Windows => {
            std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect()
        }
        _ => Vec::new(),
    };
    folders.retain(|folder| folder.is_absolute() && folder.is_dir());
    folders
}

fn linux_folders(multiarch: &str) -> Vec<PathBuf> {
    let variables = ["LD_LIBRARY_PATH", "LIBRARY_PATH"].into_iter().filter_map(std::env::var_os);
    let mut folders: Vec<PathBuf> =
        variables.flat_map(|list| Vec::from_iter(std::env::split_paths(&list))).collect();
    for file in ["/etc/ld.so.conf".into()].into_iter().chain(expand(Path::new("/etc/ld.so.conf.d/*.conf"))) {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        folders.extend(text.lines().filter_map(|line| line.split_whitespace().next()).map(PathBuf::from));
    }
    let multiarch = [format!("/usr/lib/{multiarch}"), format!("/usr/{multiarch}/lib")];
    let usual = ["/lib64", "/usr/lib64", "/lib", "/usr/local/lib64", "/usr/local/lib", "/usr/lib"];
    folders.extend(multiarch.iter().map(String::as_str).chain(usual).map(PathBuf::from));
    folders
}

/// A binary's search paths, as folders of this machine.
pub fn search_folders(file: &Path, library: &Library) -> Vec<PathBuf> {
    let folder = |path: &String| match after_origin(path) {
        Some(rest) => real(file.with_file_name(rest.trim_start_matches('/'))).ok(),
        None => Some(PathBuf::from(path)).filter(|path| path.is_absolute()),
    };
    library.search_paths.iter().filter_map(folder).collect()
}
