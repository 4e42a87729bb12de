//! How a program of the target starts: under qemu, or under musl's loader if only the C library differs.

use std::path::{Path, PathBuf};

use crate::python::{Interpreter, loader_of};
use crate::system::script::quoted;

/// The two builds of `shim.c`, by paths that `LD_PRELOAD` can hold.
#[derive(Clone, Debug)]
pub struct Shims {
    pub host: PathBuf,
    pub target: PathBuf,
}

/// All that runs one interpreter, and the programs that its build makes.
pub struct Runner<'a> {
    /// `None` if this machine's processor runs them.
    pub qemu: Option<&'a Path>,
    pub shims: &'a Shims,
    /// The folder that stands for the target's `/`.
    pub root: &'a Path,
    pub interpreter: &'a Interpreter,
}

/// The first of `roots` that has the loader which the interpreter asks for.
pub fn root_among(roots: &[PathBuf], interpreter: &Interpreter) -> Option<PathBuf> {
    // An unpacked system, such as Debian's packages, is its own root.
    let own = if interpreter.prefix.ends_with("usr") { interpreter.prefix.parent() } else { None };
    let mut all = own.into_iter().chain(roots.iter().map(PathBuf::as_path));
    all.find(|root| loader_in(root, interpreter).is_file()).map(PathBuf::from)
}

fn loader_in(root: &Path, interpreter: &Interpreter) -> PathBuf {
    let loader = loader_of(&interpreter.executable).unwrap_or_default();
    root.join(loader.trim_start_matches('/'))
}

impl Runner<'_> {
    /// The script at `path`, which takes NAME PROGRAM ARGUMENTS. NAME is what the program sees as its own.
    ///
    /// It sets all that the shims read, so it also works where a build has cleared the environment.
    pub fn script(&self, path: &Path, python_script: &Path) -> String {
        let exports = [
            ("WHLFACTORY_RUNNER", path),
            ("WHLFACTORY_HOST_SHIM", &self.shims.host),
            ("WHLFACTORY_PYTHON_SCRIPT", python_script),
            ("WHLFACTORY_PYTHON_PROGRAM", &self.interpreter.executable),
        ];
        let mut lines = vec!["#!/bin/sh".to_owned(), "name=$1 program=$2".to_owned(), "shift 2".to_owned()];
        lines.extend(exports.map(|(name, value)| format!("export {name}={}", quoted(value))));
        lines.push("unset LD_PRELOAD".to_owned());

        let loader = quoted(&loader_in(self.root, self.interpreter));
        let root = quoted(self.root);
        let shim = quoted(&self.shims.target);
        let qemu = self.qemu.map(|qemu| format!("{} -L {root}", quoted(qemu)));
        lines.push(format!(
            "case $program in */ld-musl-*) exec {} {loader} \"$@\";; esac",
            qemu.as_deref().unwrap_or("")
        ));
        let start = match qemu {
            Some(qemu) => format!("{qemu} -E LD_PRELOAD={shim} -0"),
            None => {
                let libraries =
                    format!("\"${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}\"{}", self.musl_libraries());
                format!("{loader} --library-path {libraries} --preload {shim} --argv0")
            }
        };
        lines.push(format!("exec {start} \"$name\" \"$program\" \"$@\""));
        lines.join("\n") + "\n"
    }

    /// The root's folders of libraries. Those of this machine hold glibc's.
    fn musl_libraries(&self) -> String {
        let multiarch = format!("{}-linux-musl", self.interpreter.arch);
        let mut folders =
            vec![self.root.join("usr/lib").join(&multiarch), self.root.join("lib").join(&multiarch)];
        if self.root.parent().is_some() {
            folders.extend([self.root.join("lib"), self.root.join("usr/lib")]);
        }
        Vec::from_iter(folders.iter().map(|folder| quoted(folder))).join(":")
    }
}
