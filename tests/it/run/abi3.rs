//! `--abi3` makes one wheel of a project that was not written for the stable ABI, or says why it cannot.

use crate::backend::pep517::{scripted, with_setup_py_and_python_h};
use crate::harness::{Project, Run, payload};

const LIMITED: &str = "#if Py_LIMITED_API != 0x030b0000\n#error not limited\n#endif";

fn scripted_with_python_h() -> Project {
    let project = scripted("module()");
    project.write("binding/module.c", include_str!("../../sample/binding/module.c"));
    project
}

#[track_caller]
fn is_one_wheel_for_both(run: &Run) {
    assert_eq!(run.names(), ["sample-1.0-cp311-abi3"]);
    assert!(payload(&run.wheels()[0]).contains(&"sample/_native.abi3.so".to_owned()));
    assert_eq!(run.column("tested_on"), [serde_json::json!(["3.11", "3.12"])]);
}

#[test]
fn a_cmake_project_needs_no_change() {
    let project = Project::sample("wheel: {abi3: 3.11}");
    project.replace("CMakeLists.txt", "${stable_abi} ", "").append("binding/module.c", LIMITED);
    is_one_wheel_for_both(&project.build("--python 3.11,3.12").has_no_warning());
}

#[test]
fn a_failed_test_on_a_later_python_gives_no_wheel() {
    let project = scripted_with_python_h();
    project.write(
        "whlfactory.yaml",
        "test: {command: 'python -c \"import sys; sys.exit(sys.version_info[1] - 11)\"'}",
    );
    project.run("--python 3.11,3.12 --abi3 3.11").exits(1).says("failed its test on Python 3.12");
    assert!(project.dist().is_empty());
}

#[test]
fn what_the_limited_api_lacks_is_named() {
    for (code, symbol) in [
        ("PyListObject *list;", "module.c:14 uses PyListObject"),
        ("int size(PyObject *it) { return PyTuple_GET_SIZE(it); }", "module.c:14 uses PyTuple_GET_SIZE"),
    ] {
        let project = scripted_with_python_h();
        project.append("binding/module.c", code).run("--python 3.11 --abi3 3.11").exits(1).says(symbol);
    }
}

#[test]
fn a_file_that_turns_the_limited_api_off_is_refused() {
    let project = scripted_with_python_h();
    project.replace("binding/module.c", "#include <Python.h>", "#undef Py_LIMITED_API\n#include <Python.h>");
    project
        .run("--python 3.11 --abi3 3.11")
        .exits(1)
        .says("module.c includes Python.h without Py_LIMITED_API");
}

#[test]
fn headers_from_3_12_on_do_not_serve_an_older_python() {
    let run =
        scripted_with_python_h().build("--python 3.12 --abi3 3.10 --no-test").says("add 3.10 to --python");
    assert_eq!(run.names(), ["sample-1.0-cp312-abi3"]);
}

#[test]
fn a_bad_version_is_refused() {
    for version in ["311", "3.7", "cp311"] {
        Project::sample("").run(&format!("--python 3.11 --abi3 {version}")).exits(2).says("such as 3.11");
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn an_older_python_keeps_its_wheel_and_shares_the_core() {
        let run = scripted_with_python_h().build("--python 3.10,3.12,3.11 --abi3 3.11").has_no_warning();
        assert_eq!(run.names(), ["sample-1.0-cp310-cp310", "sample-1.0-cp311-abi3"]);
        assert_eq!(run.column("compiled"), [3, 1]);
        assert_eq!(run.column("tested_on")[1], serde_json::json!(["3.11", "3.12"]));
    }

    #[test]
    fn setuptools_needs_no_change() {
        let project = with_setup_py_and_python_h("", "");
        project.append("binding/module.c", LIMITED);
        is_one_wheel_for_both(&project.build("--python 3.11,3.12 --abi3 3.11").has_no_warning());
    }
}
