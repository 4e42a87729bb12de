//! Makes the environment of a cross build for Windows, which runs this machine's Python, describe the target to build tools.

use std::path::Path;

use super::Interpreter;
use crate::error::Result;
use crate::system::files::{children, remove_folder};
use crate::system::process::{Log, Process};
use crate::uv::Uv;

/// NumPy's headers hold the sizes of the platform's C types, and its static libraries its code.
const NUMPY_PARTS: [&str; 5] =
    ["numpy/_core/include", "numpy/_core/lib", "numpy/core/include", "numpy/core/lib", "numpy/random/lib"];

/// Gives `packages` the target's module suffix, and the target's NumPy headers and libraries.
pub fn apply(uv: &Uv, interpreter: &Interpreter, packages: &Path, log: &Log) -> Result<()> {
    let literal = |text: &str| serde_json::Value::from(text).to_string();
    let module = include_str!("cross_environment.py")
        .replace("\"${suffix}\"", &literal(&interpreter.ext_suffix))
        .replace("\"${soabi}\"", &literal(&interpreter.soabi));
    fs_err::write(packages.join("_whlfactory_target.py"), module)?;
    fs_err::write(packages.join("whlfactory-target.pth"), "import _whlfactory_target\n")?;

    let version = |info: &Path| {
        Some(info.file_name()?.to_str()?.strip_prefix("numpy-")?.strip_suffix(".dist-info")?.to_owned())
    };
    let Some(version) = children(packages).iter().find_map(|info| version(info)) else { return Ok(()) };
    let theirs = packages.with_file_name("target-numpy");
    remove_folder(&theirs)?;
    let install = install_into(interpreter, uv, &theirs).args(["--no-deps", &format!("numpy=={version}")]);
    install.run(log).map_err(|error| error.context(format!("cannot fetch the target's NumPy {version}")))?;
    for part in NUMPY_PARTS.into_iter().filter(|part| theirs.join(part).is_dir()) {
        remove_folder(&packages.join(part))?;
        fs_err::rename(theirs.join(part), packages.join(part))?;
    }
    remove_folder(&theirs)
}

/// The command that unpacks into `site` the wheels that an interpreter for Windows would choose.
pub fn install_into(interpreter: &Interpreter, uv: &Uv, site: &Path) -> Process {
    let install = uv
        .install(&interpreter.runnable().executable)
        .arg(format!("--python-platform={}-pc-windows-msvc", interpreter.arch));
    install.arg("--target").arg(site)
}
