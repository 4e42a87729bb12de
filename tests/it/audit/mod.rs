//! The checks that a wheel will work on other machines and interpreters, in the build and in `verify`.

mod builds_needs_time;
mod entry_points;
mod portability;
mod tags;

use crate::harness::forged::Forged;
use crate::harness::{Process, scratch, write};

const MODULE: &str = "demo/_native.so";

/// The bytes of a shared library. `flags` may name the `files`.
fn compile(compiler: Process, code: &str, flags: &str, files: &[(&str, &[u8])]) -> Vec<u8> {
    let folder = scratch();
    write(&folder.path().join("a.c"), code);
    for (name, bytes) in files.iter() {
        fs_err::write(folder.path().join(name), bytes).unwrap();
    }
    let compiler =
        compiler.args(["-shared", "-fPIC", "-O1", "a.c", "-o", "a.out"]).args(flags.split_whitespace());
    compiler.current_dir(&folder).output().unwrap();
    fs_err::read(folder.path().join("a.out")).unwrap()
}

fn library(code: &str, flags: &str) -> Vec<u8> {
    compile(Process::new("cc"), code, flags, &[])
}

/// A module's source that calls these functions, whatever they take.
fn calling(functions: &str) -> String {
    let each =
        |form: &str| String::from_iter(functions.split_whitespace().map(|name| form.replace('%', name)));
    format!("{} void PyInit__native(void) {{ {} }}", each("void %(void);"), each("%();"))
}

/// `tag` is the interpreter's and the ABI's.
fn wheel(tag: &str, path: &str, binary: Vec<u8>) -> Forged {
    let wheel = Forged::new("demo-1.0", &format!("{tag}-manylinux_2_36_x86_64"));
    wheel.with(path, binary)
}
