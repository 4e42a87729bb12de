//! What the surroundings of one of NVIDIA's libraries say about it: its CUDA version, release and licence.

use std::path::{Path, PathBuf};

use regex::regex;

use super::family::{self, Family};
use super::name;
use crate::binary::Library;
use crate::system::files::children;
use crate::system::walk::Walk;

/// The `.dist-info` folder of the installed wheel that has this file.
fn dist_info(file: &Path) -> Option<PathBuf> {
    // The deepest is site-packages/nvidia/cu13/bin/x86_64/FILE.
    file.ancestors().skip(2).take(4).find_map(|site| {
        let row = format!("{},", file.strip_prefix(site).ok()?.display()).replace('\\', "/");
        children(site).into_iter().find(|folder| {
            let name = name::of(folder);
            (name.starts_with("nvidia_") || name.starts_with("tensorrt"))
                && std::fs::read_to_string(folder.join("RECORD"))
                    .is_ok_and(|record| record.lines().any(|line| line.starts_with(&row)))
        })
    })
}

/// Whether it lies in one of NVIDIA's wheels or in a CUDA toolkit, whatever its name.
pub fn is_nvidias(file: &Path) -> bool {
    let folders: Vec<String> = file.ancestors().skip(1).take(3).map(name::of).collect();
    matches!(&folders[..], [lib, target, targets] if lib == "lib" && target.ends_with("-linux") && targets == "targets")
        || dist_info(file).is_some()
}

/// The folder that holds the file's `lib`, `lib64`, `targets/*/lib`, or on Windows `bin/x64` and the like.
fn prefix(file: &Path) -> &Path {
    let inner: &[&str] = if name::is_dll(&name::of(file)) {
        &["lib", "lib64", "bin", "x64", "x86_64", "arm64", "Library"]
    } else {
        &["lib", "lib64", "targets"]
    };
    let is_inner = |folder: &Path| {
        inner.contains(&name::of(folder).as_str())
            || folder.parent().is_some_and(|parent| parent.ends_with("targets"))
    };
    file.ancestors().skip(1).find(|folder| !is_inner(folder)).unwrap_or(file)
}

/// The CUDA major version that a library was built for, where anything tells.
pub fn cuda_major(file: &Path, library: &Library) -> Option<u32> {
    let family = Family::of(&name::of(file)).filter(|family| !family.patchable)?;
    // As in `nvidia_cudnn_cu12-9.1.dist-info`, `cu13`, `cuda-12.4` and `cudnn-9.1_cuda12-archive`.
    let cuda_in_name = regex!(r"(?:^|[-_.])cu(?:da-?)?(1\d)(?:$|[-_.])");
    let in_name = |path: &Path| cuda_in_name.captures(&name::of(path))?[1].parse().ok();
    let conda =
        |record: &PathBuf| name::numbers(name::of(record).strip_prefix("cuda-version-")?).first().copied();
    let toolkit = || if family.majors.is_empty() { None } else { major_of_runtimes_in(file.parent()?) };
    let own_name = library.soname.clone().or(Some(name::of(file)).filter(|name| name::is_dll(name)));
    let in_names = own_name.iter().chain(&library.needed).find_map(|name| family::cuda_major(name));
    in_names
        .or_else(|| in_name(&dist_info(file)?))
        .or_else(|| children(&prefix(file).join("conda-meta")).iter().find_map(conda))
        .or_else(toolkit)
        .or_else(|| major_of_installer_folder(prefix(file)))
        .or_else(|| in_name(prefix(file)))
}

/// The major version of the CUDA runtimes in a folder, if they all have the same.
fn major_of_runtimes_in(folder: &Path) -> Option<u32> {
    let names = children(folder).into_iter().map(|path| name::of(&path));
    let runtimes = names.filter(|name| name::stem(name) == "libcudart");
    let majors: Vec<u32> = runtimes.filter_map(|name| name::major(&name)).collect();
    majors.first().copied().filter(|first| majors.iter().all(|major| major == first))
}

/// cuDNN's installer for Windows has a folder for each CUDA version, such as bin/12.9.
fn major_of_installer_folder(folder: &Path) -> Option<u32> {
    if !folder.parent()?.ends_with("bin") {
        return None;
    }
    name::numbers(&name::of(folder)).first().copied()
}

/// The version of the wheel that the file came in, else the one in its name.
pub fn release(file: &Path) -> Vec<u32> {
    let of_wheel =
        dist_info(file).and_then(|folder| Some(name::numbers(name::of(&folder).split_once('-')?.1)));
    of_wheel.unwrap_or_else(|| name::version(&name::of(file)))
}

/// The licence in the library's wheel, or else at the top of its installation.
pub fn licence(file: &Path) -> Option<PathBuf> {
    let candidates = match dist_info(file) {
        Some(folder) => Walk::new(folder).sorted().paths().collect(),
        None => children(prefix(file)),
    };
    candidates.into_iter().find(|path| {
        let name = name::of(path).to_lowercase();
        (name.starts_with("license") || name.starts_with("eula")) && path.is_file()
    })
}
