//! Projects whose build runs a program that it has compiled, and whose test starts other Pythons.

use super::with_pythons;
use crate::backend::pep517::with_setup_py_and_python_h;
use crate::harness::Project;

const RECIPE: &str = "guard: {core: [core/**]}\ntest: {command: 'python ${source}/check.py'}\n";

pub fn setuptools_project(pythons: &[&str]) -> Project {
    let probe = "import subprocess
subprocess.check_call(['cc', 'probe.c', '-o', 'probe'])
open('binding/seen.h', 'wb').write(subprocess.check_output('./probe'))";
    with_probe(with_pythons(with_setup_py_and_python_h(probe, ""), pythons, RECIPE))
}

pub fn cmake_project(pythons: &[&str]) -> Project {
    let project = with_pythons(Project::sample(""), pythons, RECIPE);
    project.cmake(
        r#"add_executable(probe probe.c)
        add_custom_command(OUTPUT seen.h COMMAND probe > seen.h)
        target_sources(_native PRIVATE seen.h)
        target_include_directories(_native PRIVATE ${CMAKE_BINARY_DIR})
        include(CheckCSourceRuns)
        check_c_source_runs("int main(void) { return 0; }" runs)
        find_path(of_this_machine zlib.h)
        if(NOT runs OR of_this_machine)
          message(FATAL_ERROR "runs: ${runs}, zlib.h: ${of_this_machine}")
        endif()"#,
    );
    with_probe(project)
}

fn with_probe(project: Project) -> Project {
    project.write("probe.c", include_str!("probe.c")).write("check.py", include_str!("check.py"));
    project.replace("binding/module.c", "#include \"core.h\"", "#include \"core.h\"\n#include \"seen.h\"");
    let add = "PyModule_AddStringConstant(module, \"seen\", SEEN);\n    return module;";
    project.replace("binding/module.c", "return module;", add);
    project
}
