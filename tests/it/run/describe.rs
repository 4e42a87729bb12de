//! A project whose metadata comes from a setup.py, and whose build from CMake.

use crate::harness::Project;

#[test]
fn cmake_arguments_that_would_be_passed_over_are_an_error() {
    let project = Project::copy_of("tests/sample");
    fs_err::remove_file(project.root.join("pyproject.toml")).unwrap();
    let script = "from setuptools import setup\nsetup(name='sample', version='1.0', cmake_args=['-DFAST=1'])";
    project.write("setup.py", script);
    project.run("--python 3.12").exits(2).says("`cmake_args=` has no effect").says("--backend pep517");
    assert_eq!(project.objects(), 0);
}
