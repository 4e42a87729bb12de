//! Has micromamba or uv install an interpreter.

use std::path::Path;

use super::Implementation;
use super::release::Release;
use crate::error::{Error, Result};
use crate::platform::{Os, Platform};
use crate::system::files::remove_folder;
use crate::system::process::{Log, Process};
use crate::system::variables::Variables;
use crate::uv::Uv;

/// `foreign` is the platform, unless it is this machine's.
pub fn install(
    release: &Release,
    foreign: Option<&Platform>,
    folder: &Path,
    variables: &Variables,
    uv: impl FnOnce() -> Result<Uv>,
    log: &Log,
) -> Result<()> {
    // micromamba's shell hook leaves a function in its place, and its path in this variable.
    let hooked = variables.path("MAMBA_EXE").filter(|path| path.is_file());
    let micromamba = variables.programs("micromamba").into_iter().next().or(hooked);
    let is_in_conda =
        foreign.is_none_or(|platform| !platform.is_emulated() || platform.has_manylinux_compilers());
    let packages = if is_in_conda { conda_packages(release) } else { None };
    let (installer, process) = match micromamba.zip(packages) {
        Some((micromamba, packages)) => {
            let mut create = Process::new(micromamba).envs(variables.changed()).args([
                "create",
                "--yes",
                "--override-channels",
                "--channel=conda-forge",
            ]);
            if let Some(platform) = foreign {
                create = create.arg(format!("--platform={}", platform.conda_name()));
            }
            ("micromamba", create.args(packages).arg("--prefix"))
        }
        None => {
            let install = uv()?.process().args(["python", "install", "--no-bin", "--no-registry"]);
            ("uv", install.arg(uv_request(release, foreign)).arg("--install-dir"))
        }
    };
    let target = foreign.map_or(String::new(), |platform| format!(" for {}", platform.name()));
    log.observer
        .note(&format!("fetching Python {release}{target} with {installer} into {}", folder.display()));
    process.arg(folder).run(log)?;
    // On Linux, micromamba puts pip in a `lib` beside the target's `Lib`, and Wine could take either for the other.
    if foreign.is_some_and(|platform| platform.os != Platform::host().os) {
        remove_folder(&folder.join("lib"))?;
    }
    Ok(())
}

/// Refuses an interpreter for another Linux platform that neither uv nor conda-forge has.
pub fn check_published(release: &Release, platform: &Platform) -> Result<()> {
    let is_published = if platform.is_musl() {
        ["x86_64", "aarch64"].contains(&platform.arch.as_str())
    } else {
        platform.arch != "i686"
    };
    if is_published {
        return Ok(());
    }
    Err(Error::input(format!("neither uv nor conda-forge has Python {release} for {}", platform.name())))
}

/// The version alone: `3.13`, `3.9.18`.
fn number(release: &Release) -> String {
    Release { implementation: Implementation::CPython, free_threaded: false, ..*release }.to_string()
}

/// `None` for the PyPy releases that came after conda-forge stopped building it.
fn conda_packages(release: &Release) -> Option<Vec<String>> {
    let python = format!("python={}", number(release));
    let minor = release.minor;
    Some(match release.implementation {
        Implementation::PyPy if minor > 9 => return None,
        Implementation::PyPy => vec![python, format!("pypy3.{minor}")],
        Implementation::CPython if minor < 13 => vec![python],
        Implementation::CPython => {
            vec![python, format!("python_abi=*=*_cp3{minor}{}", if release.free_threaded { "t" } else { "" })]
        }
    })
}

fn uv_request(release: &Release, foreign: Option<&Platform>) -> String {
    let implementation = if release.implementation == Implementation::PyPy { "pypy" } else { "cpython" };
    let version = format!("{}{}", number(release), if release.free_threaded { "t" } else { "" });
    let platform = foreign.cloned().unwrap_or_else(Platform::host);
    // Left to itself, uv takes x86-64's Python on Windows for ARM. On Linux it knows best which libc this machine has.
    if foreign.is_none() && platform.os == Os::Linux {
        format!("{implementation}@{version}")
    } else {
        format!("{implementation}-{version}-{}", platform.uv_name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uv_is_told_the_architecture() {
        let request =
            |name| uv_request(&Release::parse("3.13t").unwrap(), Some(&Platform::named(name).unwrap()));
        assert_eq!(request("win_arm64"), "cpython-3.13t-windows-aarch64-none");
        assert_eq!(request("macosx_x86_64"), "cpython-3.13t-macos-x86_64-none");
    }
}
