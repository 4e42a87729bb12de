//! Outputs that would outlive their rule, and outputs that must not be lost.

use super::{RESUME, answer, resume};
use crate::harness::{Process, Project, Run, at_each_width, payload};

fn texts(run: &Run) -> Vec<String> {
    let names = payload(run.wheels().last().unwrap()).into_iter().filter(|name| name.ends_with(".txt"));
    names.map(|name| name.replace("sample/made/", "")).collect()
}

#[test]
fn what_no_rule_makes_any_more_is_gone_and_the_core_stays() {
    let project = Project::lean("");
    project.write("defs/a.txt", "").write("defs/b.txt", "").write("extra.h.in", "#define EXTRA 1");
    project.write("plain/extra.h", "#define EXTRA 2").replace(
        "core/second.c",
        "#ifndef",
        "#include \"extra.h\"\n#ifndef",
    );
    project.cmake(
        "add_custom_target(made ALL COMMAND cp -R ${CMAKE_SOURCE_DIR}/defs/. made VERBATIM)
        install(DIRECTORY ${CMAKE_BINARY_DIR}/made DESTINATION sample)
        target_include_directories(core PRIVATE ${CMAKE_BINARY_DIR} plain)
        configure_file(extra.h.in extra.h)",
    );
    assert_eq!(texts(&project.build(RESUME)), ["a.txt", "b.txt"]);
    fs_err::remove_file(project.root.join("defs/b.txt")).unwrap();
    let run = project.build(RESUME);
    assert_eq!((texts(&run), run.column("compiled")), (vec!["a.txt".to_owned()], vec![0.into()]));
    assert_eq!(resume(project.replace("CMakeLists.txt", "configure_file", "#")), (44, 1));
}

#[test]
fn what_prepare_added_to_the_tree_stays_when_it_is_not_run_again() {
    let project = Project::lean("prepare: ['sh make.sh \"${build}\"']");
    project.write("make.sh", "mkdir -p \"$1\"; echo '#define EXTRA 1' >\"$1/made.h\"");
    project.replace("core/second.c", "#ifndef", "#include \"made.h\"\n#ifndef");
    assert_eq!(
        resume(project.cmake("target_include_directories(core PRIVATE ${CMAKE_BINARY_DIR})")),
        (43, 3)
    );
    let run = project.write("make.sh", "exit 1").build(&format!("{RESUME} --no-prepare"));
    assert_eq!((answer(&run), run.column("compiled")), (43, vec![0.into()]));
}

#[test]
fn a_switch_drops_the_last_interpreters_files_and_no_others() {
    at_each_width(|| {
        let project = Project::lean("guard: {core: [core]}");
        project.cmake(
            "if(NOT EXISTS ${CMAKE_BINARY_DIR}/stamp)
        file(WRITE ${CMAKE_BINARY_DIR}/stamp x)
        file(WRITE ${CMAKE_BINARY_DIR}/made/once.txt x)
        endif()
        file(WRITE ${CMAKE_BINARY_DIR}/made/configured${Python_VERSION_MINOR}.txt x)
        add_custom_command(OUTPUT done COMMAND touch done made/plain.txt)
        add_custom_target(stubs ALL COMMAND touch made/stub${Python_VERSION_MINOR}.txt DEPENDS done)
        install(DIRECTORY ${CMAKE_BINARY_DIR}/made DESTINATION sample)",
        );
        let run = project.build("--python 3.11,3.12 --no-test").has_no_warning();
        assert_eq!(texts(&run), ["configured12.txt", "once.txt", "plain.txt", "stub12.txt"]);
        assert_eq!(run.column("compiled"), [3, 1]);
    });
}

#[test]
fn an_archive_with_no_hash_is_unpacked_again_and_costs_no_compile() {
    let project = Project::lean("");
    let archive = |value: u32| {
        project.write("../dep/extra.h", &format!("#define EXTRA {value}"));
        Process::new("tar")
            .args(["cf", "project/dep.tar", "dep"])
            .current_dir(project.home.path())
            .output()
            .unwrap();
    };
    archive(1);
    project.replace("core/second.c", "#ifndef", "#include \"extra.h\"\n#ifndef").cmake(
        "include(FetchContent)
        FetchContent_Declare(dep URL ${CMAKE_SOURCE_DIR}/dep.tar PATCH_COMMAND sh -c \"echo >>'${CMAKE_SOURCE_DIR}/../fetches'\")
        FetchContent_MakeAvailable(dep)
        target_include_directories(core PRIVATE ${dep_SOURCE_DIR})",
    );
    assert_eq!(resume(&project), (43, 3));
    assert_eq!(resume(project.write("README.md", "").append("core/first.c", "int more;")), (43, 1));
    assert_eq!(project.read("../fetches"), "\n\n");
    archive(2);
    assert_eq!(answer(&project.build(RESUME)), 44);
}

#[test]
fn an_external_project_compiles_only_what_has_changed_whatever_its_time() {
    let project = Project::lean("");
    project.write("sub/a.c", "int a = 1;").write("sub/b.c", "int b = 1;").write_lists(
        "sub/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.18)\nproject(sub C)\nadd_library(sub a.c b.c)
        file(WRITE ${CMAKE_BINARY_DIR}/made/empty.txt \"\")",
    );
    project.write("src/sample/empty.txt", "").cmake(
        "include(ExternalProject)
        ExternalProject_Add(sub SOURCE_DIR ${CMAKE_SOURCE_DIR}/sub BINARY_DIR sub INSTALL_COMMAND \"\")
        install(DIRECTORY ${CMAKE_BINARY_DIR}/sub/made DESTINATION sample)",
    );
    let compiles = |project: &Project| {
        let run = project.build(RESUME);
        assert_eq!(texts(&run), ["sample/empty.txt", "empty.txt"]);
        run.column("compiled").remove(0)
    };
    assert_eq!(compiles(&project), 5);
    assert_eq!(compiles(project.write("README.md", "").write("sub/a.c", "int a = 2;")), 1);
    let file = std::fs::File::open(project.write("sub/a.c", "int a = 3;").root.join("sub/a.c")).unwrap();
    file.set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(compiles(project.write("src/sample/empty.txt", "full")), 1);
}
