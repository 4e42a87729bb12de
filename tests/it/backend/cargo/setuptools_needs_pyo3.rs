//! Crates that setuptools-rust builds are shared by their content.

use super::{manifest, module, module_without_cache};
use crate::harness::{evaluate, payload};

const PYPROJECT: &str = "[build-system]
requires = ['setuptools', 'setuptools-rust']
build-backend = 'setuptools.build_meta'
[project]
name = 'sample'
version = '1.0'
[tool.setuptools.packages.find]
where = ['python']
[[tool.setuptools-rust.ext-modules]]
target = 'sample._native'
binding = 'NoBinding'
debug = true";

/// It runs Python, and does not tell cargo.
const ASKING_PYTHON: &str = r#"fn main() {
    let minor = std::process::Command::new("python").args(["-c", "import sys; print(sys.version_info[1])"]).output();
    std::fs::write(std::env::var("OUT_DIR").unwrap() + "/minor.rs", minor.unwrap().stdout).unwrap();
}"#;

#[test]
fn a_crate_compiles_once_unless_what_it_reads_differs() {
    let mut project = module_without_cache("0.30");
    // In a folder that both cells used, cargo would not run the build script again.
    let target = project.home.path().join("target");
    project.set("CARGO_TARGET_DIR", &target);
    project.write("whlfactory.yaml", "").write("pyproject.toml", PYPROJECT);
    project
        .append("engine/Cargo.toml", "[dependencies]\ncore_part.path = '../core_part'")
        .write("engine/build.rs", ASKING_PYTHON)
        .write(
            "engine/src/lib.rs",
            r#"pub fn answer() -> i32 { core_part::BASE + include!(concat!(env!("OUT_DIR"), "/minor.rs")) }"#,
        )
        .write("core_part/Cargo.toml", &manifest("core_part", ""))
        .write("core_part/src/lib.rs", "pub const BASE: i32 = 100;");
    let run = project.build("--python 3.11,3.12 -j 2").has_no_warning();
    for (wheel, minor) in run.wheels().iter().zip([11, 12]) {
        let printed =
            evaluate(wheel, &format!("3.{minor}"), "import sample; print(sample.minor, sample.answer)");
        assert_eq!(printed, format!("{minor} 1{minor}"));
    }
    // Only engine, pyo3-ffi and the module itself read something of Python's.
    assert_eq!(run.column("compiled")[1], 3, "{}", run.stderr);
    assert!(run.column("reused")[1].as_u64() >= Some(6));

    let run = project.cache_crates().build("--python 3.11,3.12 --abi3 3.10 -o stable").has_no_warning();
    assert_eq!(payload(&run.wheels()[0]), ["sample/__init__.py", "sample/_native.abi3.so"]);
    assert_eq!(evaluate(&run.wheels()[0], "3.10", "import sample; print(sample.minor)"), "10");
}

#[test]
fn the_cargo_backend_takes_abi3_with_no_feature() {
    let project = module("0.30");
    let run = project.build("--python 3.11,3.12 --abi3 3.10").has_no_warning();
    assert_eq!(run.names(), ["sample-1.0.0-cp310-abi3"]);
    assert_eq!(evaluate(&run.wheels()[0], "3.10", "import sample; print(sample.minor)"), "10");
}
