//! Windows wheels, built with MinGW and imported under Wine with nothing on PATH.

mod nvidia_needs_dlls;
mod own;
mod staging;

use std::path::PathBuf;
use std::process::Command;

use whlfactory::platform::Os;

use crate::harness::Process;
use crate::harness::bundling::{Bench, MODULE, SITE};
use crate::harness::printed;
use crate::harness::tool;
use crate::harness::wine::{windows_path, windows_python, wine};

const GCC: &str = "x86_64-w64-mingw32-gcc";
const GXX: &str = "x86_64-w64-mingw32-g++";
/// The first has no `os.add_dll_directory`.
const PYTHONS: [&str; 2] = ["3.7", "3.12"];

fn bench() -> Bench {
    let mut bench = Bench::for_target(Os::Windows, "x86_64");
    for runtime in ["libstdc++-6.dll", "libwinpthread-1.dll"] {
        let file = Process::new(GXX).arg(format!("-print-file-name={runtime}")).output().unwrap();
        bench.compiler_folders.push(PathBuf::from(file.trim()).with_file_name(""));
    }
    bench
}

fn dll(bench: &Bench, output: &str, code: &str, flags: &str) -> PathBuf {
    // GNU ld writes no table of delay imports.
    let (compiler, own) = if flags.contains("--delayload") {
        ("clang-15", "--target=x86_64-w64-mingw32 -fuse-ld=lld-15")
    } else {
        (GCC, "")
    };
    bench.compile(compiler, output, code, &format!("-shared {own} {flags}"))
}

/// Builds the module `native` for the stable ABI, and stages it in the folder `package`.
fn module(bench: &Bench, package: &str, declarations: &str, call: &str, flags: &str) -> PathBuf {
    let code = MODULE.replace("DECLARATIONS", declarations).replace("CALL", call);
    let python = tool("windows/3.7").display().to_string();
    let flags = format!("{flags} {python}/libs/python3.lib");
    let file = dll(bench, "build/native.pyd", &code, &flags);
    bench.stage(format!("{package}/native.pyd").trim_start_matches('/'), &file);
    file
}

/// It sees the installation, and the folder `other` as a second site-packages.
fn python(bench: &Bench, version: &str, code: &str) -> Command {
    let path = [SITE, "other"].map(|folder| windows_path(&bench.root.join(folder))).join(";");
    let mut python = wine(windows_python(version));
    python.args(["-B", "-c", code]).env("PYTHONPATH", path).env("LC_ALL", "C.UTF-8");
    python
}

#[track_caller]
fn answer(bench: &Bench, version: &str, module: &str) -> i64 {
    printed(&mut python(bench, version, &format!("import {module} as m; print(m.answer())"))).parse().unwrap()
}

fn failure(bench: &Bench, version: &str, code: &str) -> String {
    let output = python(bench, version, code).env("WINEDEBUG", "-all").output().unwrap();
    assert!(!output.status.success());
    String::from_utf8_lossy(&output.stderr).into_owned()
}
