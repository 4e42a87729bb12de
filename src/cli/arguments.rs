//! The flags, and the variables that stand for them.

use std::path::{Path, PathBuf};

use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};

use super::select::Select;
use crate::error::{Error, closest};
use crate::wheel::{Compression, SdkFormat};

const EXAMPLES: &str = "\
Examples:
  whlfactory --python 3.8,3.9 --cpu-only     two wheels of the project in this folder
  whlfactory brotli-1.2.1.tar.gz --python 3.12,3.13
  whlfactory --resume                        go on after a failure or an edit
  whlfactory --platform win_amd64 --python 3.12
  whlfactory plan                            show the matrix and build nothing
  whlfactory init                            write a first recipe
  whlfactory verify dist --for pypi          check a release before it is published";

/// Builds and tests all of a native project's Python wheels, compiling their shared code once.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub select: Select,
    #[command(flatten)]
    pub options: BuildOptions,
}

/// The subcommands. With none, whlfactory builds.
#[derive(Subcommand)]
pub enum Command {
    /// Show which wheels would be built, without building them
    Plan {
        /// How to print the plan
        #[arg(long, default_value = "table")]
        format: Format,
        #[command(flatten)]
        select: Select,
    },
    /// Show the tools, compilers, Pythons, GPU toolkits and libraries that this machine has or lacks
    Doctor {
        /// Exit with 1 if the project lacks something that a build would not fetch
        #[arg(long)]
        check: bool,
        #[command(flatten)]
        select: Select,
    },
    /// Write a first recipe (whlfactory.yaml) for a project
    Init {
        /// The project's folder
        #[arg(default_value = ".")]
        path: PathBuf,
    },
    /// Install finished wheels and run the project's tests on them, with no compiler
    Test(super::test::TestArguments),
    /// Check finished wheels from any tool: archives, metadata, tags, libraries and versions
    Verify(super::verify::VerifyArguments),
    /// Add wheels to a static package index that any file server can serve
    Index {
        /// Wheels and sdists, or their folders
        #[arg(value_name = "DIR", required = true)]
        paths: Vec<PathBuf>,
        /// The index's folder. Wheels that are already in it are kept
        #[arg(short, long, value_name = "SITE")]
        out_dir: PathBuf,
    },
    /// Verify wheels, then upload those that PyPI or another index does not have yet
    Publish(super::publish::PublishArguments),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the recipe's JSON Schema, for editors
    Schema,
    /// Show or clean the cache
    Cache {
        /// Whether to print the parts' sizes or to empty them
        #[arg(default_value = "show")]
        action: super::cache::CacheAction,
        /// The parts [default: all for show, and compressed for clean]
        parts: Vec<super::cache::Part>,
    },
}

/// The flags that say how to build, and where the results go.
#[derive(Args)]
#[command(next_help_heading = "How to build it")]
pub struct BuildOptions {
    /// Where finished wheels go
    #[arg(short, long, value_name = "DIR", default_value = "dist", env = "WHLFACTORY_OUT_DIR")]
    pub out_dir: PathBuf,
    /// Also write the source distribution
    #[arg(long, env = "WHLFACTORY_SDIST", value_parser = BoolishValueParser::new())]
    pub sdist: bool,
    /// Also write an archive of libraries and headers, for C++ users, to this folder
    #[arg(long, value_name = "DIR", env = "WHLFACTORY_SDK")]
    pub sdk: Option<PathBuf>,
    /// The format of the --sdk archive [default: zip]
    #[arg(long, value_name = "FORMAT", value_parser = one_of::<SdkFormat>(&["zip", "tar.gz", "7z"]), env = "WHLFACTORY_SDK_FORMAT")]
    pub sdk_format: Option<SdkFormat>,
    /// How many jobs run at once [default: MAX_JOBS, CMAKE_BUILD_PARALLEL_LEVEL, or the usable cores]
    #[arg(short, long, value_name = "N", env = "WHLFACTORY_JOBS")]
    pub jobs: Option<std::num::NonZeroUsize>,
    /// How many trees build at once; 1 takes the cells in turn [default: one more whenever a job is idle]
    #[arg(long, value_name = "N", env = "WHLFACTORY_LANES")]
    pub lanes: Option<std::num::NonZeroUsize>,
    /// The memory for all compiles together, such as 16GB [default: what the machine or its cgroup has free]
    #[arg(long, value_name = "SIZE", env = "WHLFACTORY_MEMORY", value_parser = memory)]
    pub memory: Option<u64>,
    /// Skip wheels that are up to date, and recompile only what has changed
    #[arg(long, env = "WHLFACTORY_RESUME", value_parser = BoolishValueParser::new())]
    pub resume: bool,
    /// If one wheel fails, still build the others
    #[arg(long, env = "WHLFACTORY_KEEP_GOING", value_parser = BoolishValueParser::new())]
    pub keep_going: bool,
    /// Do not install and test the wheels
    #[arg(long, env = "WHLFACTORY_NO_TEST", value_parser = BoolishValueParser::new())]
    pub no_test: bool,
    /// Do not run the recipe's `prepare` commands
    #[arg(long, env = "WHLFACTORY_NO_PREPARE", value_parser = BoolishValueParser::new())]
    pub no_prepare: bool,
    /// How hard to compress the wheels
    #[arg(long, value_name = "LEVEL", default_value = "default", env = "WHLFACTORY_COMPRESSION")]
    #[arg(value_parser = one_of::<Compression>(&["fast", "default", "best", "none"]))]
    pub compression: Compression,
    /// The size limit of the cache of compressed files, such as 500MB
    #[arg(long, value_name = "SIZE", default_value = "10GB", env = "WHLFACTORY_CACHE_LIMIT")]
    pub cache_limit: bytesize::ByteSize,
    /// Write a JSON report of the run to this file
    #[arg(long, value_name = "FILE", env = "WHLFACTORY_REPORT")]
    pub report: Option<PathBuf>,
    /// Write the HTML timeline of the run to this file too, besides timings.html in the build folder
    #[arg(long, value_name = "FILE", num_args = 0..=1)]
    pub timings: Option<Option<PathBuf>>,
    /// Show all that the tools print
    #[arg(short, long, conflicts_with = "quiet")]
    pub verbose: bool,
    /// Show only warnings, errors and the wheels' paths
    #[arg(short, long)]
    pub quiet: bool,
}

/// How `plan` prints the matrix.
#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// A row for each wheel
    Table,
    /// The same for programs, with more fields
    Json,
    /// The jobs of a GitHub Actions matrix
    Github,
}

/// Other tools' words for whlfactory's commands.
const SYNONYMS: [(&str, &str); 6] = [
    ("check", "verify"),
    ("audit", "verify"),
    ("upload", "publish"),
    ("list", "plan"),
    ("new", "init"),
    ("clean", "cache"),
];

/// An error for a first word that was meant as a command. clap would take it for the project's folder.
pub fn mistyped_command() -> Option<Error> {
    let mut words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let word = words.next()?;
    let all = Arguments::command();
    let commands = Vec::from_iter(all.get_subcommands().map(clap::Command::get_name).chain(["help"]));
    let is_bare = !word.is_empty() && word.chars().all(|letter| letter.is_ascii_alphabetic());
    if !is_bare || commands.contains(&&*word) {
        return None;
    }
    // An earlier run has most likely left a folder of this name.
    let marks =
        ["whlfactory.yaml", "whlfactory.yml", "pyproject.toml", "setup.py", "CMakeLists.txt", "Cargo.toml"];
    if word == "build" && !marks.iter().any(|mark| Path::new(&word).join(mark).exists()) {
        let error = Error::input("there is no command or project `build`");
        return Some(error.hint("whlfactory builds when it is given no command: leave the word out"));
    }
    if Path::new(&word).exists() {
        return None;
    }
    let error = Error::input(format!("there is no command or folder `{word}`"));
    let synonym = SYNONYMS.iter().find(|(other, _)| *other == word).map(|(_, own)| *own);
    let is_alike = |command: &&str| strsim::jaro_winkler(command, &word) > 0.82;
    let alike = closest(&word, commands.iter().copied()).or(commands.iter().copied().find(is_alike));
    if let Some(meant) = synonym.or(alike) {
        return Some(error.hint(format!("did you mean `whlfactory {meant}`?")));
    }
    // A build takes one path, so with a second the first was none.
    let has_second = words.next().is_some_and(|next| !next.starts_with('-'));
    has_second.then(|| error.hint(format!("the commands are {}", commands.join(", "))))
}

/// A bare number would be bytes, which nobody means.
fn memory(text: &str) -> Result<u64, String> {
    match text.parse::<bytesize::ByteSize>() {
        Ok(size) if size.as_u64() >= 1_000_000 => Ok(size.as_u64()),
        _ => Err("write at least 1MB, with its unit, as in 800MB or 16GB".to_owned()),
    }
}

/// Shows the names in the help and in completions.
fn one_of<T>(names: &'static [&str]) -> impl TypedValueParser<Value = T>
where
    T: std::str::FromStr<Err: std::fmt::Debug> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).map(|name| name.parse().expect("it is one of the type's names"))
}
