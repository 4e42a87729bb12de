//! What one interpreter says of itself.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use pep440_rs::Version;
use pyo3_build_config::{InterpreterConfig, InterpreterConfigBuilder, PythonImplementation, PythonVersion};
use serde::{Deserialize, Serialize};

use super::request::Release;
use crate::error::{Error, Result};
use crate::platform::{Os, Platform};
use crate::system::process::Process;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Implementation {
    CPython,
    PyPy,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interpreter {
    pub executable: PathBuf,
    pub implementation: Implementation,
    /// Of the language, for PyPy too.
    pub version: Version,
    pub minor: u32,
    pub free_threaded: bool,
    /// The installation, also when `executable` is in a virtual environment.
    pub prefix: PathBuf,
    pub include: PathBuf,
    /// The real `pyconfig.h`, which Debian keeps outside `include`.
    pub config_header: PathBuf,
    /// On Windows, the import library: `libs/python312.lib`.
    pub library: Option<PathBuf>,
    /// Windows' `libs/python3.lib`.
    pub stable_library: Option<PathBuf>,
    /// `.cpython-311-x86_64-linux-gnu.so`
    pub ext_suffix: String,
    /// `cpython-311-x86_64-linux-gnu`
    pub soabi: String,
    pub abi_flags: String,
    /// `cp311`, `pp39`
    pub python_tag: String,
    /// `cp36m`, `cp313t`, `pypy39_pp73`
    pub abi_tag: String,
    pub os: Os,
    /// As Linux spells it.
    pub arch: String,
    pub musl: bool,
    /// By their PEP 508 names.
    pub markers: BTreeMap<String, String>,
    /// For another platform's interpreter, this machine's of the same version.
    pub stand_in: Option<Box<Interpreter>>,
}

/// The probe's answer.
struct Facts<'a>(HashMap<&'a str, &'a str>);

impl Interpreter {
    pub(super) fn probe(executable: &Path) -> Result<Self> {
        // Linux would hand such a file to the shell.
        let is_unrunnable = |platform: &Platform| Platform::host().os == Os::Linux && !platform.runs_here();
        if let Some(platform) = super::foreign::platform_of(executable).filter(is_unrunnable) {
            return Err(Error::input(format!("it needs --platform {}", platform.name())));
        }
        let said =
            Process::new(executable).args(["-I", "-S", "-B", "-c", include_str!("probe.py")]).output()?;
        // What comes before the first NUL is a wrapper's chatter.
        let fields: Vec<&str> = said.split('\0').skip(1).collect();
        Self::from_facts(&Facts(fields.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect()))
    }

    fn from_facts(facts: &Facts) -> Result<Self> {
        let version: Version = (facts.get("marker.python_full_version").parse())
            .map_err(|_| Error::input("it does not answer as Python does"))?;
        let minor = version.release().get(1).map_or(0, |minor| *minor as u32);
        let ext_suffix = facts.get("ext_suffix");
        // PyPy's own SOABI lacks the platform that its modules' names have.
        let soabi = ext_suffix.split('.').nth(1).unwrap_or_default();
        let abi_flags = facts.get("abi_flags");
        let (implementation, python_tag, abi_tag) = match facts.get("marker.implementation_name") {
            "cpython" => (Implementation::CPython, format!("cp3{minor}"), format!("cp3{minor}{abi_flags}")),
            "pypy" => {
                let abi: Vec<&str> = soabi.split('-').take(2).collect();
                (Implementation::PyPy, format!("pp3{minor}"), abi.join("_"))
            }
            other => return Err(Error::input(format!("it is {other}, not CPython or PyPy"))),
        };
        let os = match facts.get("marker.sys_platform") {
            "win32" => Os::Windows,
            "darwin" => Os::Macos,
            _ => Os::Linux,
        };
        let link_config = facts.link_config(implementation, minor)?;
        let markers = facts.0.iter().filter_map(|(name, value)| Some((name.strip_prefix("marker.")?, value)));
        Ok(Self {
            executable: facts.get("executable").into(),
            implementation,
            version,
            minor,
            free_threaded: facts.holds("free_threaded"),
            prefix: facts.get("prefix").into(),
            include: facts.get("include").into(),
            config_header: Path::new(facts.get("config_include")).join("pyconfig.h"),
            library: library(&link_config, os),
            stable_library: Some(PathBuf::from(facts.get("stable_library"))).filter(|file| file.is_file()),
            ext_suffix: ext_suffix.to_owned(),
            soabi: soabi.to_owned(),
            abi_flags: abi_flags.to_owned(),
            python_tag,
            abi_tag,
            os,
            stand_in: None,
            arch: facts.get("arch").to_owned(),
            musl: facts.holds("musl"),
            markers: markers.map(|(name, value)| (name.to_owned(), value.to_string())).collect(),
        })
    }

    /// `3.11`, `3.13t`, `pypy3.9`
    pub fn name(&self) -> String {
        self.release().series().to_string()
    }

    /// The interpreter that runs build scripts on this machine.
    pub fn runnable(&self) -> &Self {
        self.stand_in.as_deref().unwrap_or(self)
    }

    /// On Windows, the DLL that its modules link to.
    pub fn dll_name(&self, stable_abi: bool) -> Option<String> {
        let library = if stable_abi { &self.stable_library } else { &self.library };
        let stem = library.as_deref().filter(|_| self.os == Os::Windows)?.file_stem()?.to_string_lossy();
        Some(match self.implementation {
            Implementation::CPython => format!("{stem}.dll"),
            Implementation::PyPy => format!("libpypy3.{}-c.dll", self.minor),
        })
    }

    pub(super) fn release(&self) -> Release {
        let patch = self.version.release().get(2).map(|patch| *patch as u32);
        Release {
            implementation: self.implementation,
            minor: self.minor,
            patch,
            free_threaded: self.free_threaded,
        }
    }

    pub fn check_buildable(&self) -> Result<()> {
        let subject = format!("Python {} at {}", self.name(), self.executable.display());
        let host = Platform::host().arch;
        if self.stand_in.is_none() && self.arch != host {
            return Err(Error::input(format!("{subject} is for {}, and this machine is {host}", self.arch))
                .hint(format!("use an interpreter built for {host}")));
        }
        if self.os == Os::Windows && (self.library.is_none() || !self.include.join("Python.h").is_file()) {
            return Err(Error::input(format!("{subject} has no headers or no import library"))
                .detail(format!("looked in the folders include and libs of {}", self.prefix.display()))
                .hint("use a full installation: the embeddable package has neither"));
        }
        let headers = [self.include.join("Python.h"), self.config_header.clone()];
        let Some(missing) = headers.iter().find(|header| !header.is_file()) else { return Ok(()) };
        let package = match self.implementation {
            Implementation::CPython => format!("python3.{}", self.minor),
            Implementation::PyPy => "pypy3".to_owned(),
        };
        Err(Error::input(format!("{subject} has no headers"))
            .detail(format!("{} is missing", missing.display()))
            .hint(format!(
                "install them ({package}-dev on Debian, {package}-devel on Fedora), or use another"
            )))
    }
}

impl Facts<'_> {
    fn get(&self, name: &str) -> &str {
        self.0.get(name).copied().unwrap_or_default()
    }

    fn holds(&self, name: &str) -> bool {
        !self.get(name).is_empty()
    }

    fn link_config(&self, implementation: Implementation, minor: u32) -> Result<InterpreterConfig> {
        let implementation = match implementation {
            Implementation::CPython => PythonImplementation::CPython,
            Implementation::PyPy => PythonImplementation::PyPy,
        };
        let builder =
            InterpreterConfigBuilder::new(implementation, PythonVersion { major: 3, minor: minor as u8 })
                .shared(self.holds("shared"))
                .lib_name(self.get("library_name").to_owned())
                .lib_dir(self.get("library_folder").to_owned());
        let builder = if self.holds("free_threaded") { builder.free_threaded() } else { Ok(builder) };
        builder.and_then(InterpreterConfigBuilder::finalize).map_err(|error| Error::input(error.to_string()))
    }
}

fn library(config: &InterpreterConfig, os: Os) -> Option<PathBuf> {
    let name = config.lib_name()?;
    let file = match (os, config.shared()) {
        (Os::Windows, _) => format!("{name}.lib"),
        (_, false) => format!("lib{name}.a"),
        (Os::Macos, true) => format!("lib{name}.dylib"),
        (Os::Linux, true) => format!("lib{name}.so"),
    };
    Some(Path::new(config.lib_dir()?).join(file)).filter(|library| library.is_file())
}
