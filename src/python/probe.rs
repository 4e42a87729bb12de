//! Runs an interpreter, and reads what it says of itself.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use pep440_rs::Version;
use pyo3_build_config::{InterpreterConfig, InterpreterConfigBuilder, PythonImplementation, PythonVersion};

use super::{Implementation, Interpreter};
use crate::error::{Error, Result};
use crate::platform::{Os, Platform};
use crate::system::process::Process;

/// What `probe.py` printed, by name.
struct Facts<'a>(HashMap<&'a str, &'a str>);

pub fn probe(executable: &Path) -> Result<Interpreter> {
    // Linux would hand such a file to the shell.
    let host = Platform::host();
    if host.os == Os::Linux
        && let Some(platform) = super::foreign::platform_of(executable)
    {
        let lacks_loader =
            super::foreign::loader_of(executable).is_some_and(|loader| !Path::new(&loader).exists());
        if platform.os != host.os || platform.arch != host.arch || platform.is_musl() && lacks_loader {
            return Err(Error::input(format!("it needs --platform {}", platform.cibuildwheel_name())));
        }
    }
    let said = Process::new(executable).args(["-I", "-S", "-B", "-c", include_str!("probe.py")]).output()?;
    // What comes before the first NUL was printed by a wrapper script.
    let fields: Vec<&str> = said.split('\0').skip(1).collect();
    from_facts(&Facts(fields.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect()))
}

fn from_facts(facts: &Facts) -> Result<Interpreter> {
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
    Ok(Interpreter {
        executable: facts.get("executable").into(),
        implementation,
        version,
        minor,
        free_threaded: facts.is_set("free_threaded"),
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
        musl: facts.is_set("musl"),
        markers: markers.map(|(name, value)| (name.to_owned(), value.to_string())).collect(),
    })
}

impl Facts<'_> {
    fn get(&self, name: &str) -> &str {
        self.0.get(name).copied().unwrap_or_default()
    }

    fn is_set(&self, name: &str) -> bool {
        !self.get(name).is_empty()
    }

    fn link_config(&self, implementation: Implementation, minor: u32) -> Result<InterpreterConfig> {
        let implementation = match implementation {
            Implementation::CPython => PythonImplementation::CPython,
            Implementation::PyPy => PythonImplementation::PyPy,
        };
        let builder =
            InterpreterConfigBuilder::new(implementation, PythonVersion { major: 3, minor: minor as u8 })
                .shared(self.is_set("shared"))
                .lib_name(self.get("library_name").to_owned())
                .lib_dir(self.get("library_folder").to_owned());
        let builder = if self.is_set("free_threaded") { builder.free_threaded() } else { Ok(builder) };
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
