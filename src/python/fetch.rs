//! Has micromamba or uv install an interpreter.

use std::path::Path;

use super::Implementation;
use super::request::Release;
use crate::error::Result;
use crate::process::{Log, Process};
use crate::uv::Uv;
use crate::variables::Variables;

pub fn install(
    release: &Release,
    folder: &Path,
    variables: &Variables,
    uv: impl FnOnce() -> Result<Uv>,
    log: &Log,
) -> Result<()> {
    // micromamba's shell hook leaves a function in its place, and its path in this variable.
    let hooked = variables.path("MAMBA_EXE").filter(|path| path.is_file());
    let micromamba = variables.programs("micromamba").into_iter().next().or(hooked);
    let (installer, process) = match micromamba.zip(conda_packages(release)) {
        Some((micromamba, packages)) => {
            let create = Process::new(micromamba).envs(variables.iter());
            let create =
                create.args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]);
            ("micromamba", create.args(packages).arg("--prefix"))
        }
        None => {
            let install = uv()?.process().args(["python", "install", "--no-bin"]);
            ("uv", install.arg(uv_request(release)).arg("--install-dir"))
        }
    };
    log.observer.note(&format!("fetching Python {release} with {installer} into {}", folder.display()));
    process.arg(folder).run(log)
}

fn number(release: &Release) -> String {
    Release { implementation: Implementation::CPython, free_threaded: false, ..*release }.to_string()
}

/// `None` for the PyPy releases that came after conda-forge stopped building it.
fn conda_packages(release: &Release) -> Option<Vec<String>> {
    let (python, minor) = (format!("python={}", number(release)), release.minor);
    Some(match release.implementation {
        Implementation::PyPy if minor > 9 => return None,
        Implementation::PyPy => vec![python, format!("pypy3.{minor}")],
        Implementation::CPython if minor < 13 => vec![python],
        Implementation::CPython => {
            vec![python, format!("python_abi=*=*_cp3{minor}{}", if release.free_threaded { "t" } else { "" })]
        }
    })
}

fn uv_request(release: &Release) -> String {
    let implementation = if release.implementation == Implementation::PyPy { "pypy" } else { "cpython" };
    format!("{implementation}@{}{}", number(release), if release.free_threaded { "t" } else { "" })
}
