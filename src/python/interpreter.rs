//! One interpreter, as the rest of whlfactory sees it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pep440_rs::Version;
use regex::regex;
use serde::{Deserialize, Serialize};

use super::release::{Implementation, Release};
use crate::error::{Error, Result};
use crate::platform::{Os, Platform};

/// An installed Python: its version, its tags, and the files that a build needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interpreter {
    pub executable: PathBuf,
    pub implementation: Implementation,
    /// The version of the language, also for PyPy.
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
    /// On Windows, the stable ABI's import library: `libs/python3.lib`.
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
    /// The values of environment markers, by their PEP 508 names.
    pub markers: BTreeMap<String, String>,
    /// In a cross build, an interpreter of the same version that runs on this machine.
    pub stand_in: Option<Box<Interpreter>>,
}

impl Interpreter {
    /// `3.11`, `3.13t`, `pypy3.9`
    pub fn name(&self) -> String {
        self.release().series().to_string()
    }

    /// Whether it is a CPython with the GIL: the only kind that has the stable ABI.
    pub(crate) fn is_usual_cpython(&self) -> bool {
        self.implementation == Implementation::CPython && !self.free_threaded
    }

    pub(crate) fn marker_environment(&self) -> Result<pep508_rs::MarkerEnvironment> {
        serde_json::from_value(serde_json::json!(self.markers)).map_err(|error| {
            Error::input(format!("cannot read the markers of Python {}: {error}", self.name()))
        })
    }

    /// The interpreter that runs build scripts on this machine.
    pub fn runnable(&self) -> &Self {
        self.stand_in.as_deref().unwrap_or(self)
    }

    /// On Windows, the DLL that its modules link to.
    pub fn dll_name(&self, stable_abi: bool) -> Option<String> {
        if self.os != Os::Windows {
            return None;
        }
        let library = if stable_abi { &self.stable_library } else { &self.library };
        let stem = library.as_deref()?.file_stem()?.to_string_lossy();
        Some(match self.implementation {
            Implementation::CPython => format!("{stem}.dll"),
            Implementation::PyPy => format!("libpypy3.{}-c.dll", self.minor),
        })
    }

    /// Whether a file is named as an extension module for another interpreter.
    pub fn is_foreign_module(&self, path: &Path) -> bool {
        versioned_suffix(path).is_some_and(|suffix| suffix != self.ext_suffix)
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

/// The suffix that ties a file to one interpreter, such as `.cpython-311-x86_64-linux-gnu.so`.
pub fn versioned_suffix(path: &Path) -> Option<&str> {
    let suffix = regex!(r"\.(cpython-3\d+[a-z]*|cp3\d+t?|pypy3\d*-pp\d+)(-[\w-]+)?\.(so|pyd)\b");
    suffix.find(path.file_name()?.to_str()?).map(|found| found.as_str())
}
