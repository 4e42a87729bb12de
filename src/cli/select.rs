//! The flags that choose a project and its cells.

use std::path::{Path, PathBuf};

use clap::builder::BoolishValueParser;
use clap::{Args, ValueHint};

use crate::backend::Flags;
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::plan::{Hook, Selection};
use crate::project::Project;
use crate::project::recipe::{Backend, Mode};
use crate::system::variables::Variables;
use crate::toolchain::gpu::Arch;

/// The flags that say what to build.
#[derive(Args)]
#[command(next_help_heading = "What to build")]
pub struct Select {
    /// A project's folder, a recipe or an sdist [default: .]
    #[arg(help_heading = None)]
    pub path: Option<PathBuf>,
    /// The Pythons to build for, in order, such as 3.9,3.13t,pypy3.9 or a path [default: the recipe's, or those installed]
    #[arg(long, value_name = "LIST", value_delimiter = ',', env = "WHLFACTORY_PYTHON")]
    python: Vec<String>,
    /// Build only the flavours that need no GPU toolkit
    #[arg(long, env = "WHLFACTORY_CPU_ONLY", value_parser = BoolishValueParser::new())]
    cpu_only: bool,
    /// Build only these flavours (the recipe's variants), such as cpu,cuda
    #[arg(long, alias = "flavor", value_name = "LIST", value_delimiter = ',', env = "WHLFACTORY_FLAVOUR")]
    flavour: Vec<String>,
    /// The platforms to build for, such as manylinux_aarch64,musllinux_x86_64 or win_amd64; linux is every Linux one that can be had [default: this machine's]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_hint = ValueHint::Other, env = "WHLFACTORY_PLATFORM")]
    platform: Vec<String>,
    /// Build for old Linux systems, with fetched compilers: 2_17, 2_28, 2_34 or none
    #[arg(long, value_name = "GLIBC", env = "WHLFACTORY_MANYLINUX")]
    manylinux: Option<String>,
    /// Apply the project's [tool.cibuildwheel] and the CIBW_* variables
    #[arg(long, env = "WHLFACTORY_CIBUILDWHEEL", value_parser = BoolishValueParser::new())]
    cibuildwheel: bool,
    /// Only `whlfactory.py` gives it.
    #[arg(long, hide = true)]
    pub hook: Option<Hook>,
    /// Set a CMake variable; may be repeated
    #[arg(short = 'D', long = "define", value_name = "KEY=VALUE")]
    defines: Vec<String>,
    /// What builds the project; pep517 is its own build backend [default: from its files]
    #[arg(long, value_name = "NAME", env = "WHLFACTORY_BACKEND")]
    backend: Option<Backend>,
    /// Pass a setting to the project's own backend; may be repeated
    #[arg(short = 'C', long = "config-settings", alias = "config-setting", value_name = "KEY=VALUE")]
    #[arg(allow_hyphen_values = true)]
    config_settings: Vec<String>,
    /// The build type [default: release]
    #[arg(long, ignore_case = true, env = "WHLFACTORY_MODE")]
    mode: Option<Mode>,
    /// Build one wheel for the stable ABI of this Python and all later ones, such as 3.11, or none
    #[arg(long, value_name = "VERSION", env = "WHLFACTORY_ABI3")]
    abi3: Option<String>,
    /// Compile with debug information, ship stripped, and write it beside each wheel as WHEEL-STEM.debug.zip
    #[arg(long, env = "WHLFACTORY_DEBUG_SYMBOLS", value_parser = BoolishValueParser::new())]
    debug_symbols: bool,
    /// Compile through this program: ccache, sccache, distcc or none
    #[arg(long, value_name = "PROGRAM", env = "WHLFACTORY_LAUNCHER")]
    launcher: Option<String>,
    /// The CUDA toolkit's folder
    #[arg(long, value_name = "DIR", env = "WHLFACTORY_CUDA_PATH")]
    cuda_path: Option<PathBuf>,
    /// GPU architectures, such as 75,8.0+PTX,90a or gfx90a
    #[arg(long, value_name = "LIST", env = "WHLFACTORY_ARCHS")]
    archs: Option<String>,
    /// Compile GPU code faster: only PTX for CUDA, only the first architecture for HIP. Adds the `gpu.quick` defines
    #[arg(long, env = "WHLFACTORY_QUICK", value_parser = BoolishValueParser::new())]
    quick: bool,
    /// Take these libraries from conda-forge, such as yaml or geos=3.13; or build these optional targets of `backend: sources`
    #[arg(long, value_name = "LIST", value_delimiter = ',', env = "WHLFACTORY_WITH")]
    with: Vec<String>,
    /// Leave out these optional targets of `backend: sources`
    #[arg(long, value_name = "LIST", value_delimiter = ',', env = "WHLFACTORY_WITHOUT")]
    without: Vec<String>,
    /// The script that sets up Visual Studio's environment
    #[arg(long, value_name = "FILE", env = "WHLFACTORY_VCVARS")]
    vcvars: Option<PathBuf>,
    /// Visual Studio's toolset, such as 14.29
    #[arg(long, value_name = "VERSION", env = "WHLFACTORY_VCVARS_VER")]
    vcvars_ver: Option<String>,
    /// Where to build, in one subfolder for each flavour [default: build/whlfactory in the project]
    #[arg(long, value_name = "DIR", env = "WHLFACTORY_BUILD_DIR")]
    build_dir: Option<PathBuf>,
    /// Download nothing; use only what is installed or cached
    #[arg(long, env = "WHLFACTORY_OFFLINE", value_parser = BoolishValueParser::new())]
    pub offline: bool,
}

impl Select {
    pub fn selection(&self) -> Result<Selection> {
        let (cpu_only, flavours) = self.flavours()?;
        let (with, without) = self.optional_targets();
        Ok(Selection {
            python: listed(&self.python).iter().map(|text| text.parse()).collect::<Result<_>>()?,
            cpu_only,
            flavours,
            platforms: listed(&self.platform),
            cuda_path: self.cuda_path.as_deref().map(std::path::absolute).transpose()?,
            archs: Arch::parse_list(self.archs.as_deref().unwrap_or_default())?,
            quick: self.quick,
            backend: self.backend,
            manylinux: self.manylinux.clone().filter(|text| !text.is_empty()),
            cibuildwheel: self.cibuildwheel && self.hook.is_none(),
            hook: self.hook,
            flags: Flags {
                config_settings: self.config_settings.clone(),
                defines: self.defines.clone(),
                mode: self.mode,
                launcher: self.launcher.clone(),
                abi3: self.abi3.clone(),
                debug_symbols: self.debug_symbols,
                with,
                without,
                vcvars: self.vcvars.as_deref().map(std::path::absolute).transpose()?,
                vcvars_ver: self.vcvars_ver.clone(),
            },
            build_dir: self.build_dir.clone(),
            ..everything()?
        })
    }

    /// `--cpu-only` and `--flavour`. The two exclude each other, and a flag beats a variable.
    fn flavours(&self) -> Result<(bool, Vec<String>)> {
        let is_flavour_typed = is_typed("--flavour") || is_typed("--flavor");
        if !is_typed("--cpu-only") {
            return Ok((self.cpu_only && !is_flavour_typed, listed(&self.flavour)));
        }
        if is_flavour_typed {
            return Err(
                Error::input("--cpu-only and --flavour cannot be used together").hint("leave one out")
            );
        }
        Ok((true, Vec::new()))
    }

    /// `--with` and `--without`. Where both name a target, a flag beats a variable.
    fn optional_targets(&self) -> (Vec<String>, Vec<String>) {
        let mut with = listed(&self.with);
        let mut without = listed(&self.without);
        if is_typed("--with") && !is_typed("--without") {
            without.retain(|name| !with.contains(name));
        } else if is_typed("--without") && !is_typed("--with") {
            with.retain(|name| !without.contains(name));
        }
        (with, without)
    }

    /// An sdist is unpacked under `sdists`.
    pub fn project(&self, selection: &Selection, sdists: &Path, observer: &dyn Observer) -> Result<Project> {
        let path = self.path.as_deref().unwrap_or(Path::new("."));
        selection.open(path, sdists, observer).map_err(Error::into_input)
    }
}

/// Whether a flag is on the command line, and does not come from its variable.
fn is_typed(flag: &str) -> bool {
    std::env::args_os().any(|word| word.to_string_lossy().split('=').next() == Some(flag))
}

/// The items of a list, trimmed and without the empty ones.
fn listed(items: &[String]) -> Vec<String> {
    items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}

/// The selection with no flag.
pub fn everything() -> Result<Selection> {
    Ok(Selection { cache_dir: cache_dir()?, variables: Variables::current(), ..Selection::default() })
}

pub fn cache_dir() -> Result<PathBuf> {
    let chosen =
        std::env::var_os("WHLFACTORY_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("whlfactory")));
    let missing = || Error::input("this user has no cache folder").hint("set WHLFACTORY_CACHE_DIR");
    crate::system::files::resolve(&folder.ok_or_else(missing)?)
}
