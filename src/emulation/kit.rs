//! All that one platform's cross builds share: its compilers' plain names, its shims and its emulator.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::Serialize;

use super::compilers::Compilers;
use super::fetching::Fetching;
use super::runner::{Runner, Shims, root_among};
use super::zig::Zig;
use super::{debian, environment};
use crate::error::{Error, Result, first_few};
use crate::fingerprint::key;
use crate::platform::{Libc, Platform};
use crate::python::{Environment, Interpreter};
use crate::system::alias::Alias;
use crate::system::process::Process;
use crate::system::store;
use crate::system::variables::Variables;
use crate::toolchain::Cross;
use crate::toolchain::compilers::use_plain_names;

const SHIM: &str = include_str!("shim.c");

/// CMake takes the build for a native one, and would find this machine's libraries.
const TOOLCHAIN_FILE: &str = "set(CMAKE_SYSTEM_IGNORE_PREFIX_PATH / /usr /usr/local /opt)\n";

/// CMake would scan every C++20 source for `import`, with a program that zig lacks.
const WITHOUT_SCANS: &str = "set(CMAKE_CXX_SCAN_FOR_MODULES OFF)\n";

const HEADER_FOLDERS: [&str; 2] = ["/usr/include", "/usr/local/include"];

/// The means to build for a platform and to run its programs. They need not have been fetched yet.
#[derive(Clone, Debug, Serialize)]
pub struct Emulation {
    platform: Platform,
    pub compilers: Compilers,
    folder: PathBuf,
    #[serde(skip)]
    cache_dir: PathBuf,
    #[serde(skip)]
    obtained: Arc<OnceLock<Obtained>>,
}

/// What `obtain` has found or fetched.
#[derive(Debug)]
struct Obtained {
    qemu: Option<PathBuf>,
    shims: Shims,
    /// The folders that may stand for the target's `/`, the most wanted first.
    roots: Vec<PathBuf>,
    /// For a requirement that must be compiled.
    installer_variables: Vec<(OsString, OsString)>,
}

impl Emulation {
    pub fn new(platform: &Platform, compilers: Compilers, cache_dir: &Path) -> Self {
        let content = key(&(&compilers, SHIM, TOOLCHAIN_FILE, WITHOUT_SCANS, include_str!("compiler.sh")));
        Self {
            platform: platform.clone(),
            compilers,
            folder: cache_dir.join("toolchains-v1").join(format!("{}-{}", platform.name(), &content[..8])),
            cache_dir: cache_dir.to_owned(),
            obtained: Arc::default(),
        }
    }

    /// The compilers, as CMake and cargo are given them.
    pub fn cross(&self) -> Cross {
        match &self.compilers {
            Compilers::Installed(cross) => cross.clone(),
            _ => Cross { c: Some(self.plain_names().join("gcc")), cxx: Some(self.plain_names().join("g++")) },
        }
    }

    /// Makes every build tool take the cross compilers. Returns a warning if that overrides the user's choice.
    pub fn apply(&self, variables: &mut Variables) -> Option<Error> {
        let mut defaults = self.cargo_variables(variables);
        if self.compilers.are_sealed() {
            defaults.push(("CMAKE_TOOLCHAIN_FILE".to_owned(), self.folder.join("toolchain.cmake").into()));
            defaults.push(("PKG_CONFIG_LIBDIR".to_owned(), self.folder.join("pkgconfig").into()));
        }
        if self.compilers.are_sealed() {
            hide_header_folders(variables);
        }
        defaults.retain(|(name, _)| variables.get(name).is_none());
        variables.extend(defaults);
        for name in ["AR", "RANLIB", "STRIP"] {
            if variables.get(name).is_some() {
                variables.extend([(name, name.to_lowercase())]);
            }
        }
        let overridden = use_plain_names(&self.plain_names(), variables);
        if overridden.is_empty() || !self.compilers.are_sealed() {
            return None;
        }
        let platform = self.platform.name();
        let fault =
            format!("{platform} is built with its own compilers, and not with {}", overridden.join(" or "));
        Some(Error::input(fault).hint("unset that"))
    }

    /// cargo builds for the target, and its build scripts for this machine.
    fn cargo_variables(&self, variables: &Variables) -> Vec<(String, OsString)> {
        let triple = |platform: &Platform| platform.rust_triple(false).expect("it is one processor");
        let setting = |platform: &Platform, name: &str| {
            format!("CARGO_TARGET_{}_{name}", triple(platform).replace('-', "_").to_uppercase())
        };
        let mut settings = vec![
            ("CARGO_BUILD_TARGET".to_owned(), triple(&self.platform).into()),
            (setting(&self.platform, "LINKER"), self.plain_names().join("gcc").into()),
        ];
        if self.platform.is_musl() {
            settings.push((setting(&self.platform, "RUSTFLAGS"), "-Ctarget-feature=-crt-static".into()));
        }
        let for_host = [
            ("cc", vec![setting(&Platform::host(), "LINKER"), "HOST_CC".into(), "CC_FOR_BUILD".into()]),
            ("c++", vec!["HOST_CXX".into(), "CXX_FOR_BUILD".into()]),
        ];
        for (program, names) in for_host {
            if let Some(compiler) = variables.programs(program).first() {
                settings.extend(names.into_iter().map(|name| (name, compiler.into())));
            }
        }
        settings
    }

    /// Fetches and builds what these interpreters need. conda-forge's compilers must have been fetched.
    pub fn obtain(&self, interpreters: &[&Interpreter], fetching: &Fetching) -> Result<()> {
        let is_other_processor = self.platform.arch != Platform::host().arch;
        let qemu = if is_other_processor { Some(debian::qemu(&self.platform, fetching)?) } else { None };
        let roots = self.roots(interpreters, fetching)?;
        if let Compilers::Zig(zig) = &self.compilers {
            zig.obtain(fetching.tools, fetching.log)?;
        }
        store::obtain(&self.folder, || Ok(()), || self.fill(fetching))?;
        let alias = Alias::of(&self.cache_dir);
        alias.create()?;
        let folder = alias.path.join(self.folder.strip_prefix(&self.cache_dir).expect("it is in the cache"));
        let shims = Shims { host: folder.join("host-shim.so"), target: folder.join("target-shim.so") };
        let mut variables = fetching.variables.clone();
        self.apply(&mut variables);
        if self.platform.is_musl() {
            // uv would keep a wheel that it has built under the same tag as glibc's.
            variables.extend([("UV_CACHE_DIR", self.cache_dir.join("toolchains-v1/uv-musl"))]);
        }
        self.obtained.get_or_init(|| Obtained {
            qemu,
            shims,
            roots,
            installer_variables: variables.changed(),
        });
        Ok(())
    }

    /// Debian's C library is fetched only if an interpreter has no other.
    fn roots(&self, interpreters: &[&Interpreter], fetching: &Fetching) -> Result<Vec<PathBuf>> {
        let named = fetching.variables.path("QEMU_LD_PREFIX").map(std::path::absolute).transpose()?;
        let mut roots = Vec::from_iter(named);
        roots.extend(self.compilers.roots(&self.platform));
        roots.push("/".into());
        let rootless =
            |roots: &[PathBuf]| interpreters.iter().find(|python| root_among(roots, python).is_none());
        if rootless(&roots).is_some() {
            roots.push(debian::root(&self.platform, fetching)?);
        }
        if let Some(python) = rootless(&roots) {
            return Err(Error::input(format!("cannot find the loader of {}", python.executable.display()))
                .hint("name the folder that holds its lib/ld-* in QEMU_LD_PREFIX"));
        }
        Ok(roots)
    }

    fn fill(&self, fetching: &Fetching) -> Result<()> {
        self.compilers.write_plain_names(&self.platform, &self.plain_names())?;
        let scans = if matches!(self.compilers, Compilers::Zig(_)) { WITHOUT_SCANS } else { "" };
        fs_err::write(self.folder.join("toolchain.cmake"), [TOOLCHAIN_FILE, scans].concat())?;
        fs_err::write(self.folder.join("shim.c"), SHIM)?;
        let host = Platform { libc: Some(Libc::Glibc), ..Platform::host() };
        let sides = [
            (&host, fetching.variables.programs("cc").into_iter().next(), "host-shim.so", None),
            (
                &self.platform,
                self.compilers.program("gcc", &self.platform),
                "target-shim.so",
                Some("-DIN_TARGET"),
            ),
        ];
        for (platform, compiler, file, option) in sides {
            let compiler = match compiler {
                Some(compiler) => compiler,
                None => {
                    let zig = Zig::new(platform, 0, &self.cache_dir);
                    zig.obtain(fetching.tools, fetching.log)?;
                    zig.program("gcc")
                }
            };
            Process::new(compiler)
                .current_dir(&self.folder)
                .arg(format!("-DMACHINE=\"{}\"", self.platform.arch))
                .arg(format!("-DHOST_ELF={}", host.elf_machine().unwrap_or_default()))
                .args(option)
                .args(["-O2", "-w", "-shared", "-fPIC", "shim.c", "-ldl", "-o", file])
                .output()
                .map_err(|error| {
                    error.context(format!("the C compiler for {} does not work", platform.name()))
                })?;
        }
        Ok(())
    }

    /// Makes a new, empty environment of the target's Python in place of `folder`.
    pub fn environment(&self, interpreter: &Interpreter, folder: &Path) -> Result<Environment> {
        let Obtained { qemu, shims, roots, installer_variables } =
            self.obtained.get().expect("it has been obtained");
        let root = &root_among(roots, interpreter).expect("each interpreter has a root");
        let runner = Runner { qemu: qemu.as_deref(), shims, root, interpreter };
        environment::create(&runner, &std::path::absolute(folder)?, installer_variables.clone())
    }

    /// Refuses a build that has read a header of this machine. An absolute `#include` or a response file can still lead to one.
    pub fn check_read<'a>(&self, files: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let is_this_machines =
            |file: &&PathBuf| HEADER_FOLDERS.iter().any(|folder| file.starts_with(folder)) && file.is_file();
        let headers = first_few(files.filter(is_this_machines).map(|file| file.display()));
        if headers.is_empty() || !self.compilers.are_sealed() {
            return Ok(());
        }
        Err(Error::step(format!("the build for {} has read headers of this machine", self.platform.name()))
            .detail(headers)
            .hint("take that library with --with or `build.third-party`"))
    }

    fn plain_names(&self) -> PathBuf {
        self.folder.join("bin")
    }
}

/// Takes this machine's own folders out of the variables in which compilers look for headers.
fn hide_header_folders(variables: &mut Variables) {
    for name in ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"] {
        let mut folders = variables.folders(name);
        let count = folders.len();
        folders.retain(|folder| !HEADER_FOLDERS.iter().any(|system| folder.starts_with(system)));
        if folders.len() < count {
            variables.extend([(name, std::env::join_paths(folders).unwrap_or_default())]);
        }
    }
}
