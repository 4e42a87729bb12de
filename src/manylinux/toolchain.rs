//! Which compilers a flavour gets, where they are in the cache, and the variables that lead to them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::regex;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::fingerprint::key;
use crate::platform::Platform;
use crate::system::files::name_of;
use crate::system::store;
use crate::system::variables::Variables;
use crate::toolchain::compilers::use_plain_names;
use crate::toolchain::gpu::{Toolkit, Vendor};

/// Each package's SHA-256, by its path in the channel.
pub(super) type Packages = BTreeMap<String, String>;

static PINS: LazyLock<BTreeMap<String, Packages>> =
    LazyLock::new(|| toml::from_str(include_str!("pins.toml")).expect("the table is valid"));

/// The version of what whlfactory changes in the packages. A folder of another version is not used.
const VERSION: u32 = 3;

/// One pinned toolchain. It need not have been fetched yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Manylinux {
    /// The N of glibc 2.N.
    pub glibc: u32,
    pub(super) gcc: u32,
    pub(super) target: Platform,
    pub(super) prefix: PathBuf,
    #[serde(skip)]
    pub(super) packages: Packages,
}

/// The N of `2_N`, in any usual spelling. `None` for `none`.
pub fn glibc_named(text: &str) -> Result<Option<u32>> {
    match &*regex!(r"^manylinux_?").replace(text, "").replace('.', "_") {
        "none" | "" => Ok(None),
        "2_17" | "2014" => Ok(Some(17)),
        "2_28" => Ok(Some(28)),
        "2_34" => Ok(Some(34)),
        _ => Err(Error::input(format!("there is no toolchain for manylinux {text:?}"))
            .hint("choose 2_17, 2_28, 2_34 or none")),
    }
}

impl Manylinux {
    pub fn new(glibc: u32, target: &Platform, gpu: Option<&Toolkit>, cache_dir: &Path) -> Result<Self> {
        let cure = "pass --manylinux none, and build on a system as old as your users have";
        let newest = match gpu {
            Some(Toolkit { vendor: Vendor::Hip, .. }) => {
                return Err(
                    Error::input("--manylinux cannot serve HIP, which has a compiler of its own").hint(cure)
                );
            }
            // nvcc refuses a GCC that is newer than it knows.
            Some(toolkit) if toolkit.version < (12, 8) => 11,
            Some(toolkit) if toolkit.version < (13, 0) => 14,
            _ => u32::MAX,
        };
        let host = Platform::host().conda_name();
        let subdir = target.conda_name();
        let pinned = |gcc: u32| Some((gcc, PINS.get(&format!("gcc {gcc} for {subdir} on {host}"))?));
        let found = (11..=newest.min(15)).rev().find_map(pinned);
        let Some(((gcc, compilers), sysroot)) = found.zip(PINS.get(&format!("glibc 2.{glibc} for {subdir}")))
        else {
            let toolkit = gpu.map_or(String::new(), |toolkit| format!(" with {toolkit}"));
            let target = target.name();
            let host = Platform::host().name();
            return Err(Error::input(format!(
                "--manylinux has no compilers for {target}{toolkit} on {host}"
            ))
            .hint(cure));
        };
        let packages = Packages::from_iter(compilers.clone().into_iter().chain(sysroot.clone()));
        let name = format!("gcc{gcc}-glibc2.{glibc}-{}-{}", target.arch, &key(&(VERSION, &packages))[..8]);
        Ok(Self {
            glibc,
            gcc,
            target: target.clone(),
            prefix: cache_dir.join("toolchains-v1").join(name),
            packages,
        })
    }

    /// The compilers for another platform, if any are pinned for it on this machine.
    pub fn pinned(glibc: u32, target: &Platform, cache_dir: &Path) -> Option<Self> {
        if target.is_musl() { None } else { Self::new(glibc, target, None, cache_dir).ok() }
    }

    /// The platform tag, without its architecture.
    pub fn tag(&self) -> String {
        format!("manylinux_2_{}", self.glibc)
    }

    /// The major version of its GCC.
    pub fn gcc_release(&self) -> u32 {
        self.gcc
    }

    pub fn is_fetched(&self) -> bool {
        store::whole_folders(&self.prefix.with_file_name("")).contains(&self.prefix)
    }

    /// A warning if a build has chosen another compiler than these. A launcher may hide which it is.
    pub fn check_chosen(&self, compiler: &Path) -> Option<Error> {
        let is_compiler =
            regex!(r"(^|-)(g?cc|[gc]\+\+|clang(\+\+)?|gfortran)(-\d+)?$").is_match(&name_of(compiler));
        // In a cross build, another compiler gives binaries that bundling refuses.
        if !is_compiler || self.target.is_foreign() || compiler.starts_with(&self.prefix) {
            return None;
        }
        let fault =
            format!("CMake compiles with {}, and not with the GCC of --manylinux", compiler.display());
        Some(
            Error::input(fault)
                .hint("remove the define or the toolchain file that names it, or pass --manylinux none"),
        )
    }

    /// How the paths of its programs start.
    pub fn program_prefix(&self) -> PathBuf {
        self.program("")
    }

    /// Makes every build tool take these compilers, which are for this machine. Returns a warning if that overrides the
    /// user's choice.
    pub fn apply(&self, variables: &mut Variables) -> Option<Error> {
        let overridden = use_plain_names(&self.plain_names(), variables);
        variables.extend(["CUDAHOSTCXX", "NVCC_CCBIN"].map(|name| (name, self.plain_names().join("g++"))));
        if overridden.is_empty() {
            return None;
        }
        let fault = format!("--manylinux builds with its own GCC, and not with {}", overridden.join(" or "));
        Some(Error::input(fault).hint("unset that, or pass --manylinux none"))
    }

    /// Where its libgomp and libgfortran are. In a cross build, the compiler is asked instead.
    pub fn library_folder(&self) -> Option<PathBuf> {
        (!self.target.is_foreign()).then(|| self.prefix.join("lib"))
    }

    pub(super) fn triple(&self) -> String {
        format!("{}-conda-linux-gnu", self.target.arch)
    }

    pub(super) fn program(&self, name: &str) -> PathBuf {
        self.prefix.join(format!("bin/{}-{name}", self.triple()))
    }

    /// A folder in which the programs are called `gcc`, `ar` and so on.
    pub(super) fn plain_names(&self) -> PathBuf {
        self.prefix.join("plain/bin")
    }

    pub(super) fn sysroot(&self) -> PathBuf {
        self.prefix.join(self.triple()).join("sysroot")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_names_its_glibc() {
        for (text, glibc) in [
            ("2_28", Some(28)),
            ("2.17", Some(17)),
            ("manylinux2014", Some(17)),
            ("manylinux_2_34", Some(34)),
            ("none", None),
        ] {
            assert_eq!(glibc_named(text), Ok(glibc));
        }
        assert!(glibc_named("2_5").unwrap_err().hint.unwrap().contains("2_28"));
    }

    #[test]
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    fn nvcc_gets_a_gcc_that_it_knows() {
        let gcc = |vendor, version| {
            let toolkit = Toolkit {
                vendor,
                root: PathBuf::new(),
                compiler: PathBuf::new(),
                version,
                library_folders: Vec::new(),
            };
            Manylinux::new(28, &Platform::host(), Some(&toolkit), Path::new("/")).ok().map(|it| it.gcc)
        };
        assert_eq!(
            [(11, 8), (12, 6), (12, 8), (13, 0)].map(|it| gcc(Vendor::Cuda, it)),
            [11, 11, 14, 14].map(Some)
        );
        assert_eq!(gcc(Vendor::Hip, (6, 0)), None);
    }
}
