//! What only a build can tell: its options, its headers and its folders.

use crate::harness::Project;

const LIMITED: &str = "set(stable_abi USE_SABI ${SKBUILD_SABI_VERSION})";

#[test]
fn an_abi3_module_must_be_compiled_for_the_tags_stable_abi() {
    let project = Project::sample("wheel: {py-api: cp39}");
    project.replace("CMakeLists.txt", LIMITED, "").replace("CMakeLists.txt", "WITH_SOABI", "");
    let build = || project.run("--python 3.11 --no-test --resume");
    build().exits(0).says("binding/module.c includes Python.h without Py_LIMITED_API");

    let source = project.read("binding/module.c");
    project.write("binding/module.c", &format!("#include \"api.h\"\n{source}"));
    project.write("binding/api.h", "#define Py_LIMITED_API 0x030B0000\n");
    build().exits(0).says("module.c has Py_LIMITED_API for 3.11, and the tag says 3.9");
    project.write("binding/api.h", "#define Py_LIMITED_API 0x03090000\n");
    build().exits(0).has_no_warning();

    fs_err::remove_dir_all(project.root.join("dist")).unwrap();
    project
        .write("binding/api.h", "")
        .append("binding/module.c", "void *text(void) { return PyUnicode_New(1, 127); }");
    build().exits(1).says("cannot be tagged cp39-abi3").says("sample/_native.so uses PyUnicode_New");
    assert!(project.dist().is_empty());
}

#[test]
fn cargos_options_are_known_also_when_no_crate_compiles() {
    let project = Project::empty();
    project
        .write("whlfactory.yaml", "build: {backend: cargo, module: sample.core, mode: debug}")
        .write("Cargo.toml", "[package]\nname = 'sample'\nversion = '1.0.0'\n[lib]\ncrate-type = ['cdylib']")
        .write(".cargo/config.toml", "[target.'cfg(unix)']\nrustflags = ['-C', 'target-cpu=native']")
        .write("src/lib.rs", "")
        .write("sample/__init__.py", "");
    for (text, compiled) in [("", 1), ("EDITED = True", 0)] {
        let run = project.write("sample/__init__.py", text).build("--python 3.11 --no-test --resume");
        assert_eq!(run.says("-C target-cpu=native for Cargo.toml").column("compiled"), [compiled]);
    }
}

#[test]
fn one_build_names_each_file_that_ties_it_to_this_machine() {
    let mut project = Project::sample("{}");
    project.set("FFLAGS", "-O2 -mcpu=native");
    project
        .write("options.rsp", "-O2 -march=native")
        .write("tool.c", "int main(void) { return 0; }")
        .write("a.pc.in", "prefix=@CMAKE_INSTALL_PREFIX@")
        .write("paths.py.in", "DATA = '@CMAKE_SOURCE_DIR@/data'")
        .write("inner/inner.c", "int inner;")
        .write(
            "inner/CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.18)\nproject(inner C)\n\
             add_compile_options(-march=native)\nadd_library(inner inner.c)",
        )
        .cmake(
            "set_source_files_properties(core/first.c PROPERTIES COMPILE_OPTIONS @${CMAKE_SOURCE_DIR}/options.rsp)
            set_source_files_properties(core/second.c PROPERTIES COMPILE_OPTIONS -mtune=native)
            add_executable(tool tool.c)
            target_compile_options(tool PRIVATE -march=native)
            target_link_options(core PRIVATE -mpc64)
            include(ExternalProject)
            ExternalProject_Add(inner SOURCE_DIR ${CMAKE_SOURCE_DIR}/inner INSTALL_COMMAND \"\")
            configure_file(a.pc.in a.pc)
            configure_file(paths.py.in paths.py)
            install(FILES ${CMAKE_BINARY_DIR}/a.pc ${CMAKE_BINARY_DIR}/paths.py DESTINATION sample)",
        )
        .append("core/first.c", "void take(void *); void nest(int n) { int inner(void) { return n; } take(inner); }")
        .append("core/second.c", "void take(void *function) {}")
        .append("core/second.c", "double fdim(double, double); double gap(double x) { return fdim(x, 1); }");
    let run = project.build("--python 3.11 --no-test");
    assert!(!run.stderr.contains("for tool") && !run.stderr.contains("for core/second.c"), "{}", run.stderr);
    run.says("-march=native for core/first.c")
        .says("inner-build/build.ninja")
        .says("-mcpu=native for all that reads FFLAGS")
        .says("sample/libcore.so was linked with -mpc32, -mpc64")
        .says("executable stack")
        .says("sample/libcore.so needs fdim")
        .says("sample/a.pc has /")
        .says("sample/paths.py has /");
}
