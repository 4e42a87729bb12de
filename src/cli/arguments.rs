//! The flags, and the variables that stand for them.

use std::path::{Path, PathBuf};

use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};

use crate::error::{Error, Result};
use crate::event::Observer;
use crate::factory::{Project, Selection};
use crate::recipe::Mode;
use crate::toolchain::gpu::Arch;
use crate::wheel::Compression;
use crate::wheel::SdkFormat;

const EXAMPLES: &str = "\
Examples:
  whlfactory --python 3.8,3.9 --cpu-only     two wheels of the project in this folder
  whlfactory spglib-2.6.0.tar.gz --python 3.12
  whlfactory --resume                        go on after a failure or an edit
  whlfactory --platform win_amd64 --python 3.12
  whlfactory plan                            show the matrix and build nothing
  whlfactory init                            write a first recipe
  whlfactory verify dist --for pypi          check a release before it is published";

/// Builds a native project's whole matrix of Python wheels, compiling its core once.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub build: BuildArguments,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the matrix, and build nothing
    Plan(PlanArguments),
    /// Show the tools, interpreters, toolkits and libraries found, and what a recipe lacks
    Doctor(Select),
    /// Write a first recipe for a project
    Init(InitArguments),
    /// Check any wheels: archives, metadata, tags, libraries and versions
    Verify(super::verify::VerifyArguments),
    /// Add wheels to a static index, one for each local label
    Index(super::index::IndexArguments),
    /// Verify wheels, then upload those that the index lacks
    Publish(super::publish::PublishArguments),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the recipe's JSON Schema, for editors
    Schema,
    /// Show or clean the cache of compressed files
    Cache(CacheArguments),
}

#[derive(Args)]
#[command(next_help_heading = "What to build")]
pub struct Select {
    /// A project's folder, a recipe or an sdist [default: .]
    #[arg(help_heading = None)]
    pub path: Option<PathBuf>,
    /// Interpreters, in order: 3.9, 3.9.18, 3.13t, pypy3.9 or a path
    #[arg(long, value_name = "LIST", value_delimiter = ',', env = "WHLFACTORY_PYTHON")]
    python: Vec<String>,
    /// Only the flavours that need no GPU toolkit
    #[arg(long, env = "WHLFACTORY_CPU_ONLY", value_parser = BoolishValueParser::new())]
    cpu_only: bool,
    /// Only these flavours
    #[arg(long, alias = "flavor", value_name = "LIST", value_delimiter = ',', env = "WHLFACTORY_FLAVOUR")]
    flavour: Vec<String>,
    /// The platform to build for, such as win_amd64 or linux_aarch64 [default: this machine's]
    #[arg(long, value_name = "NAME", value_hint = ValueHint::Other, env = "WHLFACTORY_PLATFORM")]
    platform: Option<String>,
    /// A CMake define
    #[arg(short = 'D', long = "define", value_name = "KEY=VALUE")]
    defines: Vec<String>,
    /// The build type
    #[arg(long, ignore_case = true, env = "WHLFACTORY_MODE")]
    mode: Option<BuildMode>,
    /// Compile through this program: ccache, sccache, distcc or none
    #[arg(long, value_name = "PROGRAM", env = "WHLFACTORY_LAUNCHER")]
    launcher: Option<String>,
    /// The CUDA toolkit's folder
    #[arg(long, value_name = "DIR", env = "WHLFACTORY_CUDA_PATH")]
    cuda_path: Option<PathBuf>,
    /// GPU architectures, such as 75,8.0+PTX,90a or gfx90a
    #[arg(long, value_name = "LIST", env = "WHLFACTORY_ARCHS")]
    archs: Option<String>,
    /// Emit PTX only, and set the recipe's `gpu.quick` defines
    #[arg(long, env = "WHLFACTORY_QUICK", value_parser = BoolishValueParser::new())]
    quick: bool,
    /// Optional targets of `backend: sources` to build
    #[arg(long, value_name = "LIST", value_delimiter = ',', env = "WHLFACTORY_WITH")]
    with: Vec<String>,
    /// Optional targets of `backend: sources` to leave out
    #[arg(long, value_name = "LIST", value_delimiter = ',', env = "WHLFACTORY_WITHOUT")]
    without: Vec<String>,
    /// The script that sets up Visual Studio's environment
    #[arg(long, value_name = "FILE", env = "WHLFACTORY_VCVARS")]
    vcvars: Option<PathBuf>,
    /// Visual Studio's toolset, such as 14.29
    #[arg(long, value_name = "VERSION", env = "WHLFACTORY_VCVARS_VER")]
    vcvars_ver: Option<String>,
    /// Where the build trees go [default: build/whlfactory in the project]
    #[arg(long, value_name = "DIR", env = "WHLFACTORY_BUILD_DIR")]
    build_dir: Option<PathBuf>,
    /// Fetch nothing
    #[arg(long, env = "WHLFACTORY_OFFLINE", value_parser = BoolishValueParser::new())]
    pub offline: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum BuildMode {
    Release,
    Debug,
    Relwithdebinfo,
}

#[derive(Args)]
pub struct BuildArguments {
    #[command(flatten)]
    pub select: Select,
    #[command(flatten)]
    pub how: How,
}

#[derive(Args)]
#[command(next_help_heading = "How to build it")]
pub struct How {
    /// Where finished wheels go
    #[arg(short, long, value_name = "DIR", default_value = "dist", env = "WHLFACTORY_OUT_DIR")]
    pub out_dir: PathBuf,
    /// Also write each flavour's archive for C++ users to this folder
    #[arg(long, value_name = "DIR", env = "WHLFACTORY_SDK")]
    pub sdk: Option<PathBuf>,
    /// The archive's format [default: zip]
    #[arg(long, value_name = "FORMAT", value_parser = one_of::<SdkFormat>(&["zip", "tar.gz", "7z"]), env = "WHLFACTORY_SDK_FORMAT")]
    pub sdk_format: Option<SdkFormat>,
    /// Jobs at once [default: MAX_JOBS, CMAKE_BUILD_PARALLEL_LEVEL, or the usable cores]
    #[arg(short, long, value_name = "N", env = "WHLFACTORY_JOBS")]
    pub jobs: Option<std::num::NonZeroUsize>,
    /// Keep the build trees, and skip each cell whose wheel is still right
    #[arg(long, env = "WHLFACTORY_RESUME", value_parser = BoolishValueParser::new())]
    pub resume: bool,
    /// Finish the other cells after one fails
    #[arg(long, env = "WHLFACTORY_KEEP_GOING", value_parser = BoolishValueParser::new())]
    pub keep_going: bool,
    /// Do not install and test the wheels
    #[arg(long, env = "WHLFACTORY_NO_TEST", value_parser = BoolishValueParser::new())]
    pub no_test: bool,
    /// Do not run the recipe's `prepare` commands
    #[arg(long, env = "WHLFACTORY_NO_PREPARE", value_parser = BoolishValueParser::new())]
    pub no_prepare: bool,
    /// How hard to compress
    #[arg(long, value_name = "LEVEL", default_value = "default", env = "WHLFACTORY_COMPRESSION")]
    #[arg(value_parser = one_of::<Compression>(&["fast", "default", "best", "none"]))]
    pub compression: Compression,
    /// The most that the cache of compressed files keeps, such as 500MB
    #[arg(long, value_name = "SIZE", default_value = "10GB", env = "WHLFACTORY_CACHE_LIMIT")]
    pub cache_limit: bytesize::ByteSize,
    /// Write what was done as JSON
    #[arg(long, value_name = "FILE", env = "WHLFACTORY_REPORT")]
    pub report: Option<PathBuf>,
    /// Write a timeline as HTML [default: timings.html beside the build trees]
    #[arg(long, value_name = "FILE", num_args = 0..=1)]
    pub timings: Option<Option<PathBuf>>,
    /// Show all that the tools print
    #[arg(short, long, conflicts_with = "quiet")]
    pub verbose: bool,
    /// Show only warnings, errors and the wheels' paths
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Args)]
pub struct PlanArguments {
    #[arg(long, default_value = "table")]
    pub format: Format,
    #[command(flatten)]
    pub select: Select,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Table,
    Json,
    /// The jobs of a GitHub Actions matrix
    Github,
}

#[derive(Args)]
pub struct InitArguments {
    /// The project's folder
    #[arg(default_value = ".")]
    pub path: PathBuf,
}

#[derive(Args)]
pub struct CacheArguments {
    #[arg(default_value = "show")]
    pub action: CacheAction,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum CacheAction {
    Show,
    Clean,
}

impl Select {
    pub fn selection(&self) -> Result<Selection> {
        let listed = |items: &[String]| {
            Vec::from_iter(items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()))
        };
        let typed = |flag: &str| {
            std::env::args_os().any(|word| word.to_string_lossy().split('=').next() == Some(flag))
        };
        // The two exclude each other, and a flag beats a variable.
        let (cpu_only, flavours) = match (typed("--cpu-only"), typed("--flavour") || typed("--flavor")) {
            (true, true) => {
                return Err(
                    Error::input("--cpu-only and --flavour cannot be used together").hint("leave one out")
                );
            }
            (true, false) => (true, Vec::new()),
            (false, chosen) => (self.cpu_only && !chosen, listed(&self.flavour)),
        };
        let (mut with, mut without) = (listed(&self.with), listed(&self.without));
        match (typed("--with"), typed("--without")) {
            (true, false) => without.retain(|name| !with.contains(name)),
            (false, true) => with.retain(|name| !without.contains(name)),
            _ => {}
        }
        Ok(Selection {
            python: listed(&self.python).iter().map(|text| text.parse()).collect::<Result<_>>()?,
            cpu_only,
            flavours,
            platform: self.platform.clone(),
            defines: self.defines.clone(),
            mode: self.mode.map(|mode| match mode {
                BuildMode::Release => Mode::Release,
                BuildMode::Debug => Mode::Debug,
                BuildMode::Relwithdebinfo => Mode::RelWithDebInfo,
            }),
            launcher: self.launcher.clone(),
            cuda_path: self.cuda_path.as_deref().map(std::path::absolute).transpose()?,
            archs: Arch::parse_list(self.archs.as_deref().unwrap_or_default())?,
            quick: self.quick,
            with,
            without,
            vcvars: self.vcvars.as_deref().map(std::path::absolute).transpose()?,
            vcvars_ver: self.vcvars_ver.clone(),
            ..everything()?
        })
    }

    /// An sdist is unpacked under `sdists`.
    pub fn project(&self, selection: &Selection, sdists: &Path, observer: &dyn Observer) -> Result<Project> {
        let path = self.path.as_deref().unwrap_or(Path::new("."));
        Project::open(path, self.build_dir.as_deref(), sdists, selection, observer).map_err(Error::into_input)
    }
}

/// Shows the names in the help and in completions.
fn one_of<T>(names: &'static [&str]) -> impl TypedValueParser<Value = T>
where
    T: std::str::FromStr<Err: std::fmt::Debug> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).map(|name| name.parse().expect("it is one of the type's names"))
}

/// The selection with no flag.
pub fn everything() -> Result<Selection> {
    // Windows' names have no case, so there each is listed in capitals too: `Path` is found as `PATH`.
    let variables = std::env::vars_os().flat_map(|(name, value)| {
        let names = cfg!(windows).then(|| name.to_ascii_uppercase()).into_iter().chain([name]);
        names.map(move |name| (name.to_string_lossy().into(), value.to_string_lossy().into()))
    });
    Ok(Selection { cache_dir: cache_dir()?, variables: variables.collect(), ..Selection::default() })
}

pub fn cache_dir() -> Result<PathBuf> {
    let chosen =
        std::env::var_os("WHLFACTORY_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("whlfactory")));
    crate::system::files::resolve(
        &folder
            .ok_or_else(|| Error::input("this user has no cache folder").hint("set WHLFACTORY_CACHE_DIR"))?,
    )
}
