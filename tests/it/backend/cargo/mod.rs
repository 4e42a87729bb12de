//! The cargo backend. Most crates here use only PyO3's `ffi` layer, or no PyO3, since its macros take long to compile.

mod interpreters_needs_pyo3;
mod maturin_needs_pyo3;
mod plain;
mod recipe_needs_pyo3_and_cuda;
mod setuptools_needs_pyo3;

use crate::harness::Project;

const MODULE: &str = r#"
use pyo3_ffi::*;

#[no_mangle]
pub unsafe extern "C" fn PyInit__native() -> *mut PyObject {
    let (m_name, m_doc) = (c"_native".as_ptr(), c"Its text.".as_ptr());
    let definition = PyModuleDef { m_base: PyModuleDef_HEAD_INIT, m_name, m_doc, m_size: -1, ..std::mem::zeroed() };
    let module = PyModule_Create(Box::leak(Box::new(definition)));
    let since = [cfg!(Py_3_10), cfg!(Py_3_11), cfg!(Py_3_12), cfg!(Py_3_13), cfg!(Py_3_14)].iter().filter(|is| **is).count();
    PyModule_AddIntConstant(module, c"minor".as_ptr(), 9 + since as std::ffi::c_long);
    PyModule_AddIntConstant(module, c"answer".as_ptr(), engine::answer().into());
    module
}
"#;

fn manifest(name: &str, rest: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n{rest}\n")
}

/// The module `sample._native`, whose `minor` is the version that it was compiled for, over the crate `engine`.
pub fn module(pyo3: &str) -> Project {
    let mut project = module_without_cache(pyo3);
    project.cache_crates();
    project
}

fn module_without_cache(pyo3: &str) -> Project {
    let project = Project::empty();
    let rest = format!(
        "[profile.dev]\ndebug = false\nincremental = false\n\
         [lib]\ncrate-type = ['cdylib']\n[build-dependencies]\npyo3-build-config = '{pyo3}'\n\
         [dependencies]\nengine.path = 'engine'\npyo3-ffi = '{pyo3}'"
    );
    project
        .write("whlfactory.yaml", "build: {backend: cargo, module: sample._native, mode: debug}")
        .write("Cargo.toml", &manifest("sample", &rest))
        .write(
            "build.rs",
            "fn main() { pyo3_build_config::use_pyo3_cfgs(); println!(\"cargo:rerun-if-changed=build.rs\") }",
        )
        .write("src/lib.rs", MODULE)
        .write("engine/Cargo.toml", &manifest("engine", ""))
        .write("engine/src/lib.rs", "pub fn answer() -> i32 { 42 }")
        .write("python/sample/__init__.py", "from ._native import *");
    project
}

/// A build script that runs again when one of these variables changes.
fn watching(variables: &str) -> String {
    let lines = variables.split(' ').map(|name| format!("println!(\"cargo:rerun-if-env-changed={name}\");"));
    format!("fn main() {{ {} }}", String::from_iter(lines))
}
