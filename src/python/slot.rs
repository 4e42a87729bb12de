//! The fixed paths at which a build tree sees each interpreter's headers and build requirements in turn.
//!
//! Command lines then stay the same across interpreters, and only what includes a changed file rebuilds. The
//! files are copies: through a link their times would be old, and nothing would rebuild at all.

use std::path::{Path, PathBuf};

use super::mirror::{files, mirror};
use super::windows_header::config_header;
use super::{Environment, Interpreter, disguise};
use crate::error::Result;
use crate::files::remove_folder;
use crate::process::Log;
use crate::uv::Uv;

const VENV: &str = "venv";

/// An environment's `site-packages` is a link to the slot. This makes packages see the slot's own path, which
/// they report as their headers' place. Its name sorts after every other `.pth` file's.
const RESOLVER: (&str, &str) =
    ("~whlfactory.pth", "import os, sys; sys.path[:] = dict.fromkeys(map(os.path.realpath, sys.path))\n");

#[derive(Clone, Debug)]
pub struct Slot {
    pub include: PathBuf,
    pub site: PathBuf,
}

/// One interpreter's build requirements, waiting for their turn in a slot.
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

    /// Writes only under `folder`, so it can run while the slot is in use.
    pub fn prepare(
        uv: &Uv,
        interpreter: &Interpreter,
        folder: &Path,
        requirements: &[String],
        log: &Log,
    ) -> Result<Self> {
        let environment = Environment::create(uv, interpreter, &folder.join(VENV), requirements, log)?;
        let packages = std::path::absolute(folder)?.join("packages");
        remove_folder(&packages)?;
        fs_err::rename(&environment.site, &packages)?;
        fs_err::write(packages.join(RESOLVER.0), RESOLVER.1)?;
        if interpreter.stand_in.is_some() {
            disguise::apply(uv, interpreter, &packages, log)?;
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
        headers.insert(
            "pyconfig.h".into(),
            config_header(interpreter, &prepared.packages.with_file_name("pyconfig.h"))?,
        );
        mirror(&headers, &self.include)?;
        mirror(&files(&prepared.packages)?, &self.site)?;

        let mut environment = prepared.environment.clone();
        let link = std::mem::replace(&mut environment.site, fs_err::canonicalize(&self.site)?);
        remove_folder(&link)?;
        fs_err::os::unix::fs::symlink(&environment.site, link)?;
        Ok(environment)
    }
}
