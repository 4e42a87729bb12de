//! Compilers that build for another platform, and the libraries that come with a compiler.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::{Error, Result};
use crate::platform::{Os, Platform};
use crate::system::files::{children, normalize};
use crate::system::process::Process;

/// The compilers for a platform other than this machine's. A toolchain file may name them instead.
#[derive(Clone, Debug, Serialize)]
pub struct Cross {
    pub c: Option<PathBuf>,
    pub cxx: Option<PathBuf>,
}

impl Cross {
    /// `CC` and `CXX` if they are for that platform, else the ones that Debian's packages install.
    pub fn find(platform: &Platform, variables: &BTreeMap<String, String>) -> Self {
        let find = |variable: &str, program: &str| {
            let usual = Self::usual_name(platform, program);
            // Only MinGW's posix flavour has std::thread.
            let chosen = variables.get(variable).cloned();
            let names = chosen.into_iter().chain([format!("{usual}-posix"), usual]);
            names.filter_map(|name| which::which(name).ok()).find(|compiler| targets(compiler, platform))
        };
        Self { c: find("CC", "gcc"), cxx: find("CXX", "g++") }
    }

    pub fn usual_name(platform: &Platform, program: &str) -> String {
        format!("{}-{program}", triple(platform))
    }

    /// Refuses a build that has neither these compilers nor a toolchain file.
    pub fn require(&self, platform: &Platform) -> Result<()> {
        // There, Visual Studio's environment chooses the target.
        if self.c.is_some() || Platform::host().os == Os::Windows {
            return Ok(());
        }
        let package = platform.cross_compilers().map_or("install one", |compilers| compilers.how_to_get);
        let other_cure = match platform.os {
            Os::Linux => format!("pass --platform manylinux_{}, which fetches one", platform.arch),
            _ => "name a CMake toolchain file in `build.toolchain-file`".to_owned(),
        };
        Err(Error::input(format!("there is no compiler for {}", platform.name()))
            .detail(format!("{}-gcc is not on PATH", triple(platform)))
            .hint(format!("{package}, or {other_cure}")))
    }
}

fn triple(platform: &Platform) -> &str {
    platform.cross_compilers().map_or(&platform.arch, |compilers| compilers.triple)
}

fn targets(compiler: &Path, platform: &Platform) -> bool {
    let systems: &[&str] = if platform.os == Os::Windows { &["mingw", "windows"] } else { &["linux"] };
    let machine = Process::new(compiler).arg("-dumpmachine").output().unwrap_or_default();
    machine.starts_with(&platform.arch) && systems.iter().any(|system| machine.contains(system))
}

/// Where the libraries that these compilers link to are. `redistributables` is Visual Studio's folder of them.
pub fn runtime_folders<'a>(
    platform: &Platform,
    compilers: impl Iterator<Item = &'a Path>,
    redistributables: Option<&Path>,
) -> Vec<PathBuf> {
    let arch = platform.windows_architecture();
    let mut folders = redistributables.map(|root| children(&root.join(arch))).unwrap_or_default();
    for compiler in compilers {
        let said = Process::new(compiler).arg("-print-search-dirs").env("LC_ALL", "C").output();
        let said = said.unwrap_or_default();
        let listed = said.lines().filter_map(|line| line.strip_prefix("libraries: ="));
        let mut searched: Vec<PathBuf> =
            listed.flat_map(std::env::split_paths).map(|folder| normalize(&folder)).collect();
        // On Windows a compiler keeps its DLLs beside itself.
        if platform.os == Os::Windows {
            searched.extend(compiler.parent().map(PathBuf::from));
        }
        for folder in searched {
            if folder.is_dir() && !folders.contains(&folder) {
                folders.push(folder);
            }
        }
    }
    folders
}
