//! The Rust toolchain that a project gets, and its target.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::Serialize;

use super::configuration::{self, Configuration};
use crate::backend::{Compiler, Request};
use crate::error::{Error, Result};
use crate::fingerprint::key;
use crate::platform::{Os, Platform};
use crate::system::process::Process;
use crate::system::variables::Variables;
use crate::toolchain::Cross;

/// Prefixes of the variables that change what cargo, PyO3 or a C compiler under them makes.
const BUILD_VARIABLES: &str = "RUSTC RUSTFLAGS CARGO_BUILD_RUST CARGO_BUILD_TARGET CARGO_ENCODED_ CARGO_PROFILE_ \
    CARGO_TARGET_ CARGO_UNSTABLE_ PYO3_ CFLAGS CXXFLAGS CUDAFLAGS HIPFLAGS MACOSX_DEPLOYMENT_TARGET";

/// rustc, as this project gets it.
#[derive(Debug, Serialize)]
pub struct Rust {
    /// rustc alone, under its language, as the report lists compilers.
    pub compilers: BTreeMap<String, Compiler>,
    /// `None` for this machine's own.
    pub target: Option<String>,
    /// Where cargo keeps the crates that it has downloaded.
    pub home: PathBuf,
    /// The table from which cargo takes `rustflags` when no variable has them.
    flags_table: String,
    /// A digest of the compiler, the configuration files and the variables that affect the build.
    pub setup: String,
}

impl Rust {
    pub fn find(Request { project, flavour, variables, .. }: &Request) -> Result<Self> {
        let source = &project.source;
        let platform = &flavour.platform;
        let cross = flavour.cross.as_ref();
        let home = configuration::home(source, variables);
        let configs = Configuration::read(source, variables);
        let path = find_rustc(&configs, variables)?;
        let said = ask(&path, &["--version", "--verbose"], source, variables)?;
        let target =
            if platform.has_binaries_of(&Platform::host()) { None } else { Some(triple(platform, cross)?) };
        if let Some(target) = &target {
            let folder = ask(&path, &["--print", "target-libdir", "--target", target], source, variables)?;
            if !Path::new(folder.trim_end()).is_dir() {
                return Err(Error::input(format!("Rust's target {target} is not installed"))
                    .hint(format!("run: rustup target add {target}")));
            }
            if let Some(cross) = cross {
                cross.require(platform)?;
            }
        }
        let affects_build = |name: &str| {
            name != "PYO3_PYTHON" && BUILD_VARIABLES.split(' ').any(|start| name.starts_with(start))
        };
        let settings = Vec::from_iter(variables.texts().filter(|(name, _)| affects_build(name)));
        let version = said.split_whitespace().nth(1).unwrap_or_default().to_owned();
        let flags_table =
            flags_table(configs.tables(), &triple(platform, cross).unwrap_or_default(), variables);
        let setup = key(&(said, &target, configs, settings));
        let rustc = Compiler { path, id: "rustc".to_owned(), version };
        Ok(Self { compilers: [("Rust".to_owned(), rustc)].into(), target, home, flags_table, setup })
    }

    /// Gives an option to the compiler of every crate, beside the user's own.
    pub fn for_all_crates(&self, cargo: Process, option: &str, variables: &Variables) -> Process {
        with_flag(cargo, option, &self.flags_table, variables)
    }
}

/// The rustc that cargo will run: that of a variable, of its configuration, or on PATH.
fn find_rustc(configs: &Configuration, variables: &Variables) -> Result<PathBuf> {
    let named = ["RUSTC", "CARGO_BUILD_RUSTC"].into_iter().find_map(|name| variables.get(name));
    let name = named.map(PathBuf::from).or_else(|| configs.program("rustc")).unwrap_or("rustc".into());
    which::which(&name).map_err(|_| {
        Error::input(format!("cannot find {}", name.display())).hint("install Rust, and put it on PATH")
    })
}

/// cargo takes its flags from only one place: the first of two variables, the targets' tables, and `build`.
fn with_flag(cargo: Process, option: &str, table: &str, variables: &Variables) -> Process {
    for (name, separator) in [("CARGO_ENCODED_RUSTFLAGS", "\x1f"), ("RUSTFLAGS", " ")] {
        if let Some(own) = variables.get(name) {
            let flags = if own.is_empty() { option.to_owned() } else { [own, option].join(separator) };
            return cargo.env(name, flags);
        }
    }
    cargo.arg("--config").arg(format!("{table}.rustflags=[{option:?}]"))
}

/// Flags for all targets add to the user's for this one, but would hide those of `build`.
fn flags_table<'a>(
    configs: impl Iterator<Item = &'a toml::Table>,
    triple: &str,
    variables: &Variables,
) -> String {
    let targets = configs.filter_map(|table| table.get("target")?.as_table()).flatten();
    let is_for_this = |name: &str| {
        let names_macos = ["unix", "macos", "apple", "all()"].iter().any(|word| name.contains(word));
        name == triple || (name.starts_with("cfg") && names_macos)
    };
    let variable = format!("CARGO_TARGET_{}_RUSTFLAGS", triple.to_uppercase().replace('-', "_"));
    let has_flags = variables.contains_key(&variable)
        || targets.into_iter().any(|(name, table)| is_for_this(name) && table.get("rustflags").is_some());
    if has_flags { "target.'cfg(all())'" } else { "build" }.to_owned()
}

/// What rustc prints for these arguments. It runs once for all cells.
fn ask(rustc: &Path, arguments: &[&str], source: &Path, variables: &Variables) -> Result<String> {
    static ANSWERS: Mutex<BTreeMap<String, Result<String>>> = Mutex::new(BTreeMap::new());
    let toolchain = variables.get_key_value("RUSTUP_TOOLCHAIN");
    let run = || {
        let said = Process::new(rustc).args(arguments).envs(toolchain).current_dir(source).output();
        said.map_err(|error| error.context("Rust cannot be used").into_input())
    };
    let mut answers = ANSWERS.lock().expect("no thread has panicked");
    answers.entry(key(&(rustc, arguments, source, toolchain))).or_insert_with(run).clone()
}

fn triple(platform: &Platform, cross: Option<&Cross>) -> Result<String> {
    let is_mingw = cross.is_some_and(|cross| cross.c.is_some()) || Platform::host().os != Os::Windows;
    platform.rust_triple(is_mingw).ok_or_else(|| {
        Error::input("the cargo backend builds for one architecture at a time")
            .hint("name only one in ARCHFLAGS")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::files::write_whole;

    #[test]
    fn a_flag_reaches_a_dependency_and_hides_none_of_the_users() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| write_whole(&folder.path().join(name), text).unwrap();
        write("Cargo.toml", "package.name = 'top'\ndependencies.leaf.path = 'leaf'");
        write("src/lib.rs", "");
        write("leaf/Cargo.toml", "package.name = 'leaf'");
        write("leaf/src/lib.rs", "#[cfg(not(all(ours, theirs)))] compile_error!(\"a flag is lost\");");
        for (config, set) in [
            ("build.rustflags = ['--cfg=theirs']", None),
            ("target.'cfg(unix)'.rustflags = ['--cfg=theirs']", None),
            ("", Some(("RUSTFLAGS", "--cfg theirs"))),
        ] {
            write(".cargo/config.toml", config);
            let variables = Variables::from_iter(set);
            let table = flags_table([&config.parse().unwrap()].into_iter(), "", &variables);
            let cargo = Process::new("cargo").args(["check", "--offline", "--target-dir=target"]);
            let cargo = ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS"].into_iter().fold(cargo, Process::env_remove);
            with_flag(cargo.current_dir(folder.path()), "--cfg=ours", &table, &variables).output().unwrap();
        }
    }
}
