//! Writes a virtual environment of the target's Python. Its `python` is a script, so any program can start it.

use std::ffi::OsString;
use std::path::Path;

use super::runner::Runner;
use super::strip::PROGRAM;
use crate::error::Result;
use crate::python::{Environment, Foreign, Interpreter};
use crate::system::files::{empty_folder, name_of, symlink};
use crate::system::script::{quoted, write_script};

/// Replaces `root`. `installer_variables` lead to the cross compilers, for a requirement that has no wheel.
pub fn create(
    runner: &Runner,
    root: &Path,
    installer_variables: Vec<(OsString, OsString)>,
) -> Result<Environment> {
    let interpreter = runner.interpreter;
    let site = root.join(format!("lib/python{}/site-packages", interpreter.name()));
    empty_folder(root)?;
    fs_err::create_dir_all(&site)?;
    fs_err::create_dir_all(root.join("bin"))?;
    let home = interpreter.executable.parent().expect("it is a file");
    let settings = [
        format!("home = {}", home.display()),
        format!("version = {}", interpreter.version.only_release()),
        "include-system-site-packages = false\n".to_owned(),
    ];
    fs_err::write(root.join("pyvenv.cfg"), settings.join("\n"))?;

    let runner_script = root.join("run");
    let python = Environment::python_in(root);
    write_script(&runner_script, &runner.script(&runner_script, &python))?;
    let start = [&runner_script, &python, &interpreter.executable].map(|path| quoted(path)).join(" ");
    for name in ["python".to_owned(), "python3".to_owned(), format!("python3.{}", interpreter.minor)] {
        write_script(&python.with_file_name(name), &format!("#!/bin/sh\nexec {start} \"$@\"\n"))?;
    }

    let suffix = serde_json::Value::from(&*interpreter.ext_suffix).to_string();
    fs_err::write(
        site.join("_whlfactory_target.py"),
        include_str!("target.py").replace("\"${suffix}\"", &suffix),
    )?;
    fs_err::write(site.join("_whlfactory_cython.py"), include_str!("native_cython.py"))?;
    fs_err::write(site.join("whlfactory-target.pth"), "import _whlfactory_target\n")?;

    let variables = vec![
        ("LD_PRELOAD".into(), runner.shims.host.clone().into()),
        ("WHLFACTORY_RUNNER".into(), runner_script.into()),
        (PROGRAM.into(), std::env::current_exe()?.into()),
        // PyO3 does not ask the interpreter when cargo builds for another target.
        ("PYO3_CROSS_PYTHON_VERSION".into(), interpreter.name().into()),
    ];
    let foreign = Foreign {
        variables,
        installer_variables,
        stand_in: interpreter.runnable().clone(),
        headers: link_config_header(interpreter, &root.join("multiarch"))?.then(|| root.join("multiarch")),
    };
    Ok(Environment::of_foreign(root, site, foreign))
}

/// Debian's `pyconfig.h` includes `<TRIPLE/python3.X/pyconfig.h>`. If the interpreter has such a file, this makes that
/// name work under `folder`, without the rest of its system's headers.
fn link_config_header(interpreter: &Interpreter, folder: &Path) -> Result<bool> {
    let real = interpreter.config_header.parent().expect("it is a file");
    if real == interpreter.include {
        return Ok(false);
    }
    let triple = folder.join(name_of(real.parent().expect("it is under include")));
    fs_err::create_dir_all(&triple)?;
    symlink(real, &triple.join(name_of(real)))?;
    Ok(true)
}
