//! Projects that pip builds, and that must get the same wheel here under the name that the plan shows.

use crate::backend::pep517::scripted;
use crate::harness::{Project, member};

#[test]
fn the_plan_spells_a_wheels_name_as_the_build_does() {
    let project = Project::copy_of("tests/sample");
    project.replace("pyproject.toml", "name = \"sample\"", "name = \"Tiny-Thing.x\"");
    project.append("pyproject.toml", "[tool.scikit-build]\nwheel.build-tag = '2b'");
    let plan = project.run("plan --python 3.11").exits(0).stdout;
    assert!(plan.contains(" tiny_thing_x-1.0-2b-cp311-cp311-? "), "{plan}");
}

mod needs_time {
    use super::*;

    #[test]
    fn a_speed_up_may_import_its_host_but_not_a_module_that_its_own_package_lacks() {
        let project = scripted(
            r#"write('fast.c', '''#include <Python.h>
PyMODINIT_FUNC PyInit__fast(void) { return PyImport_ImportModule("host.core"); }''')
sh(f'mkdir out && cc -shared -fPIC -I{sysconfig.get_path("include")} fast.c -o out/_fast{SUFFIX}')
"#,
        );
        let run = project.build("--python 3.11").says("_fast was not tested, since it needs host");
        assert_eq!(run.column("tested_on"), [serde_json::json!([])]);
        project.append("steps.py", "write('out/host/__init__.py', '')");
        project.run("--python 3.11").exits(1).says("No module named 'host.core'");
    }

    #[test]
    fn a_fallback_for_a_failed_build_does_not_hide_dynamic_metadata() {
        let project = Project::copy_of("tests/sample");
        let settings = "[tool.scikit-build.metadata.version]
provider = 'scikit_build_core.metadata.regex'
input = 'src/sample/__init__.py'
[[tool.scikit-build.overrides]]
if.failed = true
wheel.cmake = false";
        project.replace("pyproject.toml", "version = \"1.0\"", "dynamic = ['version']");
        project.append("pyproject.toml", settings).append("src/sample/__init__.py", "__version__ = '4.2'");
        assert_eq!(project.build("--python 3.11 --no-test").names(), ["sample-4.2-cp311-cp311"]);
    }

    #[test]
    fn a_setup_py_beside_cmake_gives_its_scripts_its_data_and_each_pythons_requirements() {
        let project = Project::copy_of("tests/sample");
        fs_err::remove_file(project.root.join("pyproject.toml")).unwrap();
        let setup = "import setuptools, sys
setuptools.setup(name='sample', version='1.0', packages=['sample'], package_dir={'': 'src'},
    install_requires=['backport'] if sys.version_info < (3, 12) else [],
    scripts=['bin/tool'], data_files=[('share/sample', ['table.txt'])])";
        project
            .write("setup.py", setup)
            .write("bin/tool", "#!/usr/bin/env python3\n")
            .write("table.txt", "1");
        let wheels = project.build("--python 3.11,3.12 --no-test").has_no_warning().wheels();
        assert!(member(&wheels[0], "METADATA").contains("Requires-Dist: backport"));
        assert!(!member(&wheels[1], "METADATA").contains("backport"));
        assert_eq!(member(&wheels[1], "sample-1.0.data/scripts/tool").trim(), "#!python");
        assert_eq!(member(&wheels[1], "sample-1.0.data/data/share/sample/table.txt").trim(), "1");
    }
}
