//! Real interpreters, uv, and small wheels to install.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use whlfactory::process::Log;
use whlfactory::python::{Finder, Interpreter, Request};
use whlfactory::uv::Uv;
use whlfactory::variables::Variables;

use super::Process;
use super::files::{scratch, write};
use super::tools::{check_python, judge, tool};

pub const NO_CACHE: &str = "/no/such/cache";

/// All tests share one finder, which probes each interpreter once.
pub fn python(name: &str) -> Interpreter {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(&[tool("pythons")], Path::new(NO_CACHE)));
    check_python(name);
    FINDER.find(&request(name)).unwrap().expect(name)
}

pub fn request(text: &str) -> Request {
    text.parse().unwrap()
}

pub fn uv() -> Uv {
    Uv::new(&judge("uv"), false, &Variables::current())
}

pub fn log() -> Log<'static> {
    Log::without_file(&())
}

/// Packs `NAME-1.0-py3-none-any.whl` in `folder`.
pub fn wheel(folder: &Path, name: &str, metadata: &str, files: &[(&str, &str)]) -> PathBuf {
    let tree = scratch();
    let info = tree.path().join(format!("{name}-1.0.dist-info"));
    write(&info.join("METADATA"), &format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{metadata}"));
    write(&info.join("WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    for (path, text) in files.iter() {
        write(&tree.path().join(path), text);
    }
    fs_err::create_dir_all(folder).unwrap();
    Process::new(judge("wheel")).arg("pack").arg(tree.path()).arg("-d").arg(folder).output().unwrap();
    folder.join(format!("{name}-1.0-py3-none-any.whl"))
}
