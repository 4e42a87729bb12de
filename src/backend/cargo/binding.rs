//! Configures PyO3 for the interpreter, and checks that it was compiled that way.

use std::path::PathBuf;

use pyo3_build_config::{BuildFlags, InterpreterConfigBuilder, PythonImplementation, PythonVersion};
use serde::Serialize;

use super::messages::Script;
use crate::backend::CellBuild;
use crate::error::{Error, Result};
use crate::platform::Os;
use crate::python::{Implementation, Interpreter};
use crate::system::files::write_if_changed;
use crate::system::stamp::digest;

/// A crate's use of PyO3.
#[derive(Debug, Serialize)]
pub struct Binding {
    /// The minor version whose stable ABI the module keeps to.
    pub stable_abi: Option<u32>,
}

impl Binding {
    /// For a crate that lacks the feature `abi3`. From 0.29 on, PyO3 takes only the version from its configuration file.
    pub const ABI3_FEATURE: &str = "CARGO_FEATURE_ABI3";

    /// Writes the file for `PYO3_CONFIG_FILE`. Its name follows its text, so that a change never rests on file times.
    pub fn configure(&self, cell: &CellBuild) -> Result<PathBuf> {
        let interpreter = cell.interpreter;
        let implementation = match interpreter.implementation {
            Implementation::CPython => PythonImplementation::CPython,
            Implementation::PyPy => PythonImplementation::PyPy,
        };
        let version = PythonVersion { major: 3, minor: self.stable_abi.unwrap_or(interpreter.minor) as u8 };
        let flags = [
            ("Py_GIL_DISABLED", interpreter.free_threaded),
            ("Py_DEBUG", interpreter.abi_flags.contains('d')),
        ];
        let flags = flags.into_iter().filter(|(_, is_on)| *is_on).filter_map(|(name, _)| name.parse().ok());
        let dll = interpreter.dll_name(self.stable_abi.is_some());
        let folder = interpreter.library.as_ref().and_then(|library| library.parent());
        let config = InterpreterConfigBuilder::new(implementation, version)
            .build_flags(BuildFlags(flags.collect()))
            .executable(cell.env.venv.python.display().to_string())
            .lib_name(dll.map(|name| name.trim_end_matches(".dll").to_owned()))
            .lib_dir(folder.map(|folder| folder.display().to_string()))
            // Without this, older releases link to libpython unless their `extension-module` feature is on.
            .suppress_build_script_link_lines(cell.flavour.platform.os != Os::Windows);
        let mut written = Vec::new();
        let outcome = config.finalize().and_then(|config| config.to_writer(&mut written));
        outcome.map_err(|error| Error::step(format!("cannot configure PyO3: {error}")))?;

        // Releases up to 0.28 know only `abi3`, and later ones refuse it beside `target_abi`.
        let written = String::from_utf8_lossy(&written);
        let lines = written.lines().filter(|line| !line.starts_with("target_abi="));
        let text = format!("{}\nabi3={}\n", Vec::from_iter(lines).join("\n"), self.stable_abi.is_some());
        let name = format!("{}-{}.txt", interpreter.name(), &digest(&text)[..16]);
        let file = cell.tree.root.join("pyo3").join(name);
        write_if_changed(&file, text)?;
        Ok(file)
    }

    /// Refuses a module unless the `cfg`s that PyO3 was compiled with fit the wheel's tag.
    pub(super) fn check_built(&self, cell: &CellBuild, scripts: &[Script]) -> Result<()> {
        let of_pyo3 =
            Vec::from_iter(scripts.iter().filter(|script| matches!(script.package(), "pyo3" | "pyo3-ffi")));
        if of_pyo3.iter().any(|script| self.fits(&script.cfgs, cell.interpreter)) {
            return Ok(());
        }
        let cfgs = of_pyo3.first().map_or(String::new(), |script| script.cfgs.join(", "));
        let hint =
            "use a PyO3 that knows this interpreter, and do not force PYO3_CONFIG_FILE in cargo's [env]";
        Err(Error::guard(format!("PyO3 was not compiled for Python {}", cell.interpreter.name()))
            .detail(format!("it has: {cfgs}"))
            .hint(hint))
    }

    fn fits(&self, cfgs: &[String], interpreter: &Interpreter) -> bool {
        let has = |cfg: &str| cfgs.iter().any(|set| set == cfg);
        let wanted = self.stable_abi.unwrap_or(interpreter.minor);
        let minor = cfgs.iter().filter_map(|cfg| cfg.strip_prefix("Py_3_")?.parse::<u32>().ok()).max();
        let abi_fits = if has("Py_LIMITED_API") {
            minor.is_some_and(|minor| minor <= wanted)
        } else {
            minor == Some(wanted) && self.stable_abi.is_none()
        };
        // The free-threaded stable ABI serves both kinds of interpreter.
        let serves_both = has("Py_GIL_DISABLED") && has("Py_LIMITED_API");
        let gil_fits = serves_both || has("Py_GIL_DISABLED") == interpreter.free_threaded;
        abi_fits && gil_fits && has("PyPy") == (interpreter.implementation == Implementation::PyPy)
    }
}
