//! The fixed paths at which a build tree sees each interpreter's headers and build requirements in turn.
//!
//! Command lines then stay the same across interpreters, and only what includes a changed file rebuilds. The
//! files are copies: through a link their times would be old, and nothing would rebuild at all.

use std::path::{Path, PathBuf};

use super::mirror::{files, mirror};
use super::{Environment, Interpreter, cross_environment};
use crate::error::Result;
use crate::platform::Os;
use crate::system::files::real;
use crate::system::process::Log;
use crate::uv::Uv;

const VENV: &str = "venv";

/// Its name sorts after every other `.pth` file's.
const REDIRECTION: &str = "~whlfactory.pth";

/// Older headers take any other compiler than Microsoft's for a 32-bit one.
const WORD_SIZE: &str = "#if defined(_WIN64) && !defined(MS_WIN64)\n#define MS_WIN64\n#endif\n";
const FREE_THREADED: &str = "#ifndef Py_GIL_DISABLED\n#define Py_GIL_DISABLED 1\n#endif\n";

/// The two folders in a build tree that hold the current interpreter's headers and build requirements.
#[derive(Clone, Debug)]
pub struct Slot {
    pub include: PathBuf,
    pub site: PathBuf,
}

/// One interpreter's build requirements, installed and ready to be copied into a slot.
#[derive(Debug)]
pub struct BuildEnvironment {
    environment: Environment,
    packages: PathBuf,
}

impl BuildEnvironment {
    /// Where `prepare` puts the interpreter.
    pub fn python_in(folder: &Path) -> PathBuf {
        Environment::python_in(&folder.join(VENV))
    }

    /// Where the environment itself is to be made.
    pub fn folder_in(folder: &Path) -> PathBuf {
        folder.join(VENV)
    }

    /// `environment` has been made at `folder_in(folder)`. This writes only under `folder`, so it can run while the slot
    /// is in use.
    pub fn prepare(
        uv: &Uv,
        interpreter: &Interpreter,
        folder: &Path,
        environment: Environment,
        log: &Log,
    ) -> Result<Self> {
        let packages = set_aside(&environment.site, &std::path::absolute(folder)?)?;
        // For Windows, this machine's Python runs the build.
        if interpreter.os == Os::Windows && interpreter.stand_in.is_some() {
            cross_environment::apply(uv, interpreter, &packages, log)?;
        }
        Ok(Self { environment, packages })
    }
}

impl Slot {
    pub fn new(folder: &Path) -> Self {
        Self { include: folder.join("include"), site: folder.join("site") }
    }

    /// The environment that it returns is good until the next switch.
    pub fn switch_to(&self, interpreter: &Interpreter, prepared: &BuildEnvironment) -> Result<Environment> {
        let mut headers = files(&interpreter.include)?;
        // Debian links its own NumPy's headers here, where they would hide the build requirement's.
        headers.retain(|path, _| !path.starts_with("numpy"));
        let config = config_header(interpreter, &prepared.packages.with_file_name("pyconfig.h"))?;
        headers.insert("pyconfig.h".into(), config);
        mirror(&headers, &self.include)?;
        let mut packages = files(&prepared.packages)?;
        if cfg!(windows) {
            packages.remove(Path::new(REDIRECTION));
        }
        mirror(&packages, &self.site)?;

        let mut environment = prepared.environment.clone();
        let own = std::mem::replace(&mut environment.site, real(&self.site)?);
        redirect(&own, &environment.site)?;
        Ok(environment)
    }
}

/// The `pyconfig.h` to build with: the interpreter's own, or on Windows a completed copy at `copy`.
///
/// The copy has the macros that Windows builds usually pass as flags, so that commands are the same for all cells.
fn config_header(interpreter: &Interpreter, copy: &Path) -> Result<PathBuf> {
    if interpreter.os != Os::Windows {
        return Ok(interpreter.config_header.clone());
    }
    let threading = if interpreter.free_threaded { FREE_THREADED } else { "" };
    let mut original = fs_err::read(&interpreter.config_header)?;
    // The header takes a debug build of the module for one of Python, and would ask for python3XY_d.lib.
    if !interpreter.abi_flags.contains('d') {
        original = regex::bytes::regex!(r"\b_DEBUG\b").replace_all(&original, b"Py_DEBUG").into_owned();
    }
    fs_err::write(copy, [WORD_SIZE.as_bytes(), threading.as_bytes(), &original].concat())?;
    Ok(copy.to_owned())
}

/// An environment's `site-packages` becomes a link to the slot. The `.pth` file makes packages see the slot's own
/// path, which they report as their headers' place.
#[cfg(unix)]
fn set_aside(site: &Path, folder: &Path) -> Result<PathBuf> {
    use crate::system::variables::RAN_PYTHON;

    let packages = folder.join("packages");
    crate::system::files::remove_folder(&packages)?;
    fs_err::rename(site, &packages)?;
    let resolve = "import os, sys; sys.path[:] = dict.fromkeys(map(os.path.realpath, sys.path))\n";
    // This tells the CMake backend that a script in front of a compiler has run Python.
    let witness = format!(
        "import os; {RAN_PYTHON:?} in os.environ and open(os.environ[{RAN_PYTHON:?}], 'w').close()\n"
    );
    fs_err::write(packages.join(REDIRECTION), format!("{resolve}{witness}"))?;
    Ok(packages)
}

#[cfg(unix)]
fn redirect(site: &Path, slot: &Path) -> Result<()> {
    crate::system::files::remove_folder(site)?;
    Ok(fs_err::os::unix::fs::symlink(slot, site)?)
}

/// Links take a privilege, and junctions a local NTFS disk. The packages stay, and imports go to the slot.
#[cfg(windows)]
fn set_aside(site: &Path, _folder: &Path) -> Result<PathBuf> {
    Ok(site.to_owned())
}

#[cfg(windows)]
fn redirect(site: &Path, slot: &Path) -> Result<()> {
    // Python reads this file in the locale's encoding.
    let slot = format!("bytes.fromhex('{}').decode()", hex::encode(&*slot.to_string_lossy()));
    let paths = format!("dict.fromkeys({slot} if p.endswith('site-packages') else p for p in sys.path)");
    Ok(fs_err::write(site.join(REDIRECTION), format!("import sys; sys.path[:] = {paths}\n"))?)
}
