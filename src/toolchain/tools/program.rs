//! Looks behind a program's name: which binary really runs, and which version it is.

use std::path::{Path, PathBuf};

use pep440_rs::Version;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::system::files::{children, start_of};
use crate::system::process::Process;
use crate::system::variables::{Variables, is_shim};

/// A program that runs, and its version.
#[derive(Clone, Debug, Serialize)]
pub struct Tool {
    pub path: PathBuf,
    pub version: Version,
}

pub fn examine(path: &Path, name: &str, variables: &Variables) -> Result<Tool> {
    let path = behind_shim(path, variables)?;
    let path = behind_wrapper(&path, name).unwrap_or(path);
    let said = Process::new(&path).arg("--version").output()?;
    // Builds add their own endings: `1.11.1.git.kitware.jobserver-1`, `3.28.0-rc2`.
    let word = said.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let number = word.and_then(|word| word.split(|c: char| !c.is_ascii_digit() && c != '.').next());
    match number.and_then(|number| number.trim_end_matches('.').parse().ok()) {
        Some(version) => Ok(Tool { path, version }),
        None => Err(Error::step(format!("{} does not tell its version", path.display()))),
    }
}

/// Where the wheels of CMake and of older Ninjas keep the binary.
pub fn in_package(site: &Path, name: &str) -> PathBuf {
    site.join(name).join("data").join("bin").join(name).with_extension(std::env::consts::EXE_EXTENSION)
}

/// The program that one of pyenv's shims starts. Any other path stays as it is.
fn behind_shim(path: &Path, variables: &Variables) -> Result<PathBuf> {
    let root = path.ancestors().nth(2).filter(|root| is_shim(path) && root.join("versions").is_dir());
    let Some((root, name)) = root.zip(path.file_name()) else { return Ok(path.to_owned()) };
    let pyenv = which::which(root.join("bin/pyenv")).ok().or_else(|| variables.programs("pyenv").pop());
    let Some(pyenv) = pyenv else { return Ok(path.to_owned()) };
    let which = Process::new(pyenv).envs(variables.changed()).env("PYENV_ROOT", root).arg("which").arg(name);
    Ok(which.output()?.trim_end().into())
}

/// The binary that a wheel's console script starts.
fn behind_wrapper(path: &Path, name: &str) -> Option<PathBuf> {
    if let Some(scripts) = path.parent().filter(|folder| folder.ends_with("Scripts")) {
        let site = scripts.with_file_name("Lib").join("site-packages");
        return Some(in_package(&site, name)).filter(|binary| binary.is_file());
    }
    if !start_of(path).contains(&format!("from {name} import")) {
        return None;
    }
    let script = path.canonicalize().ok()?;
    let prefix = script.ancestors().nth(2)?;
    let pythons = ["lib", "lib64"].into_iter().flat_map(|lib| children(&prefix.join(lib)));
    let sites = pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|site| python.join(site)));
    sites.map(|site| in_package(&site, name)).find(|binary| binary.is_file())
}

/// Any Python 3.6 or later that can download, to fetch tools with. One that has pip knows an index.
pub fn any_python(variables: &Variables) -> Result<PathBuf> {
    const CHECK: &str = "import os, ssl, sys, zlib; assert sys.version_info >= (3, 6); \
        sys.stdout.buffer.write(os.fsencode(sys.executable))";
    let versioned = (6..=15).rev().map(|minor| format!("python3.{minor}"));
    let names = ["python3", "python", "py"].map(str::to_owned).into_iter().chain(versioned);
    let pyenv = variables.folder_or("PYENV_ROOT", ".pyenv").map(|root| root.join("versions"));
    let installations = pyenv.into_iter().chain(["/opt/python".into()]).flat_map(|folder| children(&folder));
    let on_path = names.flat_map(|name| variables.programs(&name));
    let pythons: Vec<PathBuf> = on_path
        .chain(installations.map(|prefix| prefix.join("bin/python")))
        .chain(["/usr/bin/python3".into()])
        .collect();
    for check in [format!("import pip; {CHECK}"), CHECK.to_owned()] {
        for python in &pythons {
            if let Ok(executable) = Process::new(python).python_helper(&check).output() {
                return Ok(executable.trim_end().into());
            }
        }
    }
    Err(Error::input("downloading it takes Python 3.6 or later, and none was found"))
}
