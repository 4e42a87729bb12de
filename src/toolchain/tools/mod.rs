//! uv, CMake, Ninja and patchelf: the machine's own when they will do, else their wheels from PyPI.

mod program;

use std::collections::HashMap;
use std::env::consts::EXE_EXTENSION;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use pep440_rs::VersionSpecifiers;
pub use program::Tool;

use crate::error::{Error, Result};
use crate::event::Observer;
use crate::system::process::{Log, Process, check_interrupt};
use crate::system::variables::Variables;
use crate::system::{stamp, store};
use crate::uv::{Index, Uv};

/// The first uv whose `python install` has `--no-bin`.
const UV: &str = ">=0.8";
const PATCHELF: &str = ">=0.14";

/// The outcome of one search, which other threads wait for.
type Answer = Arc<OnceLock<Result<Tool>>>;

/// Finds or fetches each tool when it is first needed.
pub struct Tools<'a> {
    store: PathBuf,
    offline: bool,
    observer: &'a dyn Observer,
    variables: Variables,
    /// By requirement, such as `cmake>=3.15`.
    answers: Mutex<HashMap<String, Answer>>,
}

impl<'a> Tools<'a> {
    pub fn new(cache_dir: &Path, offline: bool, observer: &'a dyn Observer) -> Self {
        let store = std::path::absolute(cache_dir).unwrap_or_else(|_| cache_dir.to_owned()).join("tools-v1");
        Self { store, offline, observer, variables: Variables::current(), answers: Mutex::default() }
    }

    pub fn with_variables(self, variables: Variables) -> Self {
        Self { variables, ..self }
    }

    pub fn uv(&self) -> Result<Uv> {
        let uv = self.tool("uv", &UV.parse().expect("it is a specifier"))?;
        Ok(Uv::new(&uv.path, self.offline, &self.variables))
    }

    pub fn cmake(&self, wanted: &VersionSpecifiers) -> Result<Tool> {
        self.tool("cmake", wanted)
    }

    pub fn ninja(&self, wanted: &VersionSpecifiers) -> Result<Tool> {
        self.tool("ninja", wanted)
    }

    pub fn patchelf(&self) -> Result<Tool> {
        self.tool("patchelf", &PATCHELF.parse().expect("it is a specifier"))
    }

    /// The folder in which a wheel is unpacked. `requirement` gives its release and its hashes.
    pub fn pinned_wheel(&self, name: &str, requirement: &str) -> Result<PathBuf> {
        let folder = self.store.join(format!("{name}-{}", &stamp::digest(requirement)[..8]));
        let fill = || {
            if self.offline {
                return Err(
                    Error::input(format!("the cache has no {name}")).hint("run once without --offline")
                );
            }
            self.observer.note(&format!("fetching {name} into {}", self.store.display()));
            let list = tempfile::NamedTempFile::new()?;
            fs_err::write(list.path(), requirement)?;
            let python = program::any_python(&self.variables)?;
            let install = self.install(&python, "--require-hashes")?.arg(&folder).arg("-r").arg(list.path());
            install.output().map(drop).map_err(|error| {
                let error = error.context(format!("cannot fetch {name}")).into_input();
                error.hint("check the network and pip's index settings")
            })
        };
        store::obtain(&folder, || Ok(()), fill)?;
        Ok(folder)
    }

    /// What a build would use without fetching anything.
    pub fn installed(&self) -> Vec<(&'static str, Option<Tool>)> {
        let tools = [("uv", UV), ("cmake", ""), ("ninja", ""), ("patchelf", PATCHELF)];
        let find = |name, wanted: &str| self.find(name, &wanted.parse().expect("it is a specifier")).ok();
        let of_use = tools.into_iter().filter(|(name, _)| *name != "patchelf" || cfg!(target_os = "linux"));
        of_use.map(|(name, wanted)| (name, find(name, wanted))).collect()
    }

    fn tool(&self, name: &str, wanted: &VersionSpecifiers) -> Result<Tool> {
        let requirement = format!("{name}{wanted}").replace(' ', "");
        let answer =
            self.answers.lock().expect("a map is whole").entry(requirement.clone()).or_default().clone();
        answer.get_or_init(|| self.find_or_fetch(name, wanted, &requirement)).clone()
    }

    fn find_or_fetch(&self, name: &str, wanted: &VersionSpecifiers, requirement: &str) -> Result<Tool> {
        let lack = match self.find(name, wanted) {
            Ok(tool) => return Ok(tool),
            Err(lack) => lack,
        };
        check_interrupt()?;
        if self.offline {
            let cure = format!("install it (`pip install '{requirement}'`), or run once without --offline");
            return Err(Error::input(format!("{requirement} is needed, and {lack}")).hint(cure));
        }
        self.fetch(name, wanted, requirement, &lack).map_err(|error| {
            let error = error.context(format!("cannot fetch {requirement}, and {lack}")).into_input();
            error.hint(format!("put {name} on PATH, or check the network and pip's index settings"))
        })
    }

    /// The tool on PATH or in the cache, or else what is wrong with the one on PATH.
    fn find(&self, name: &str, wanted: &VersionSpecifiers) -> Result<Tool, String> {
        let mut lack = None;
        let mut suitable = |path: PathBuf| {
            let problem = match program::examine(&path, name, &self.variables) {
                Ok(tool) if wanted.contains(&tool.version) => return Some(tool),
                Ok(tool) => format!("is version {}", tool.version),
                Err(_) => "does not run".to_owned(),
            };
            lack.get_or_insert(format!("{} {problem}", path.display()));
            None
        };
        let spellings = match name {
            "cmake" => vec!["cmake3", name],
            "ninja" => vec!["ninja-build", name],
            _ => vec![name],
        };
        let on_path = spellings
            .iter()
            .filter_map(|name| self.variables.programs(name).into_iter().find_map(&mut suitable));
        if let Some(tool) = newest(on_path) {
            return Ok(tool);
        }
        let folders = store::whole_folders(&self.store);
        let cached = folders.iter().filter_map(|folder| self.unpacked(folder, name, wanted).ok());
        newest(cached).ok_or_else(|| lack.unwrap_or_else(|| "there is none on PATH".to_owned()))
    }

    fn unpacked(&self, folder: &Path, name: &str, wanted: &VersionSpecifiers) -> Result<Tool> {
        let places =
            [program::in_package(folder, name), folder.join("bin").join(name).with_extension(EXE_EXTENSION)];
        let path = places.iter().find(|path| path.is_file());
        let path = path.ok_or_else(|| Error::step(format!("its wheel has no {name} program")))?;
        let tool = program::examine(path, name, &self.variables)?;
        if !wanted.contains(&tool.version) {
            return Err(Error::step(format!("the index offers only {name} {}", tool.version)));
        }
        Ok(tool)
    }

    fn fetch(&self, name: &str, wanted: &VersionSpecifiers, requirement: &str, lack: &str) -> Result<Tool> {
        let folder = self.store.join(format!("{name}-{}", &stamp::digest(requirement)[..8]));
        let fill = || {
            let python = program::any_python(&self.variables)?;
            let download =
                if name == "uv" { self.bootstrap(&python) } else { self.install(&python, requirement)? };
            self.observer.note(&format!("fetching {requirement} into {}: {lack}", self.store.display()));
            let said = download.arg(&folder).output()?;
            let log = Log::without_file(self.observer);
            for line in said.lines() {
                log.line(line);
            }
            Ok(())
        };
        store::obtain(&folder, || self.unpacked(&folder, name, wanted), fill)
    }

    /// The command that unpacks uv into the folder given as its last argument.
    fn bootstrap(&self, python: &Path) -> Process {
        let index = serde_json::to_string(&Index::read(&self.variables)).expect("it is plain text");
        let script = Process::new(python).python_helper(include_str!("bootstrap.py"));
        script.envs(self.variables.changed()).env("WHLFACTORY_BOOTSTRAP_INDEX", index)
    }

    /// The command that unpacks a wheel into the folder given as its last argument.
    fn install(&self, python: &Path, argument: &str) -> Result<Process> {
        let install = self.uv()?.install(python).arg(argument);
        // The wheels' Python code is never run, so the age of this interpreter must not limit the choice.
        let install = install.args(["--python-version=3.13", "--no-deps", "--only-binary=:all:"]);
        Ok(install.args(["--no-cache", "--link-mode=copy", "--target"]))
    }
}

/// Among equal versions, the last one wins.
fn newest(tools: impl Iterator<Item = Tool>) -> Option<Tool> {
    tools.max_by(|a, b| a.version.cmp(&b.version))
}
