//! Inputs that reach a build through a link, a tool's folder, git, a launcher or another build.

use std::os::unix::fs::symlink;

use super::{RESUME, answer, resume};
use crate::harness::{Process, Project, member, payload, script};

/// The sample, with `lines` at the top of `core/second.c`.
fn sample(lines: &str) -> Project {
    let project = Project::lean("guard: {core: [core/**]}");
    project.write("core/second.c", &format!("{lines}\n{}", project.read("core/second.c")));
    project
}

fn shell(project: &Project, commands: &str) {
    let names = ["AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"];
    let shell = names.iter().fold(Process::new("sh"), |shell, name| shell.env(format!("GIT_{name}"), "a"));
    shell.args(["-ec", commands]).current_dir(&project.root).output().unwrap();
}

#[test]
fn a_link_to_a_system_folder_counts_when_it_is_turned() {
    let project = sample("#include <near.h>\n#include <far.h>\n#define EXTRA NEAR + FAR");
    for version in [1, 2] {
        project.write(&format!("{version}/near.h"), &format!("#define NEAR {version}"));
        project.write(&format!("../{version}/far.h"), &format!("#define FAR {version}0"));
    }
    for link in ["current", "../current"] {
        symlink("1", project.root.join(link)).unwrap();
    }
    project.cmake("target_include_directories(core SYSTEM PRIVATE current ../current)");
    assert_eq!(resume(&project), (53, 3));
    shell(&project, "ln -sfn 2 current");
    assert_eq!(resume(&project), (54, 1));
    shell(&project, "ln -sfn 2 ../current");
    assert_eq!(resume(&project), (64, 1));
}

#[test]
fn the_assembler_may_include_a_generated_file_through_another() {
    let project = sample(
        r#"__asm__(".section .rodata\nblob: .incbin \"" MADE "/blob.bin\"\n.include \"outer.inc\"\n.text");
extern const char blob[] __attribute__((visibility("hidden")));
#define EXTRA blob[0] - '0' + blob[1]"#,
    );
    project.write("core/outer.inc", ".include \"nested.inc\"\n").write("core/nested.inc", ".byte 10\n");
    project.write("docs/digit.md", "1").cmake(
        "configure_file(docs/digit.md made/blob.bin COPYONLY)
        target_compile_definitions(core PRIVATE MADE=\"${CMAKE_BINARY_DIR}/made\")",
    );
    assert_eq!(resume(&project), (53, 3));
    assert_eq!(resume(project.write("docs/digit.md", "2")), (54, 1));
    assert_eq!(resume(project.write("core/nested.inc", ".byte 20\n")), (64, 1));
}

#[test]
fn what_a_build_takes_from_a_tools_folder_or_a_glob_next_door_counts() {
    let project = sample("#if __has_include(<late.h>)\n#define EXTRA 1\n#endif");
    project.write("target/CACHEDIR.TAG", "").write("target/tool", "1").write("../lib/a/a.c", "int a;").cmake(
        "install(FILES target/tool DESTINATION sample)
        target_include_directories(core PRIVATE target/include)
        file(GLOB_RECURSE more CONFIGURE_DEPENDS ../lib/*.c)
        target_sources(_native PRIVATE ${more})",
    );
    assert_eq!(resume(&project), (42, 4));
    assert_eq!(member(&project.write("target/tool", "2").build(RESUME).wheels()[0], "tool"), "2");
    assert_eq!(resume(project.write("target/include/late.h", "")), (43, 1));
    assert_eq!(resume(project.write("../lib/b/b.c", "int b;")), (43, 1));
}

#[test]
fn a_launchers_log_and_a_string_in_the_core_cost_no_compile() {
    let project = sample("const char *text = \"notes\";");
    script(
        &project.root.join("launcher"),
        "log=$1; shift; echo >>\"$log\"; exec \"$@\" -DEXTRA=$(cat \"${0%/*}/NUMBER\")",
    );
    project.write("../compiles", "").write("NUMBER", "1").cmake(
        "set_target_properties(core PROPERTIES C_COMPILER_LAUNCHER \"${CMAKE_SOURCE_DIR}/launcher;${CMAKE_SOURCE_DIR}/../compiles\")
        configure_file(NUMBER NUMBER COPYONLY)
        target_include_directories(core PRIVATE ${CMAKE_BINARY_DIR})
        install(CODE \"file(WRITE \\\"${CMAKE_BINARY_DIR}/notes\\\" a)\")",
    );
    assert_eq!(project.build("--python 3.12,3.11 --no-test").has_no_warning().column("compiled"), [3, 1]);
    project.build(RESUME).says("up to date");
    assert_eq!(project.read("../compiles"), "\n\n");
    assert_eq!(resume(project.write("NUMBER", "2")), (44, 2));
}

#[test]
fn a_new_header_counts_however_it_is_named_and_searched_for() {
    let project = sample(
        "#define TEXT(name) #name\n#include <ops.def>\n#include <long.h>
        #if __has_include(TEXT(bare.h))\n#define EXTRA 100\n#else\n#define EXTRA OPS + LONG\n#endif",
    );
    project.write("far/ops.def", "#define OPS 1").write("far/long.h", "#define LONG 10").cmake(
        "target_include_directories(core PRIVATE ${CMAKE_BINARY_DIR}/made)
        target_compile_options(core PRIVATE --include-directory=${CMAKE_SOURCE_DIR}/near -idirafter${CMAKE_SOURCE_DIR}/far)",
    );
    assert_eq!(resume(&project), (53, 3));
    assert_eq!(resume(project.write("near/long.h", "#define LONG 20")).0, 63);
    // That spelling is unknown to the launcher, so all the core compiles in each run.
    project.replace("CMakeLists.txt", "--include-directory=", "-I");
    assert_eq!(resume(&project), (63, 2));
    assert_eq!(
        resume(project.cmake("file(WRITE ${CMAKE_BINARY_DIR}/made/ops.def \"#define OPS 2\")")),
        (64, 1)
    );
    assert_eq!(resume(project.write("core/bare.h", "")), (142, 1));
}

#[test]
fn every_tag_an_inner_repository_and_gits_own_ignore_list_count() {
    let project = sample("");
    project.write("inner/file", "").write("src/sample/scratch.py", "");
    let start = "git init -q; git commit -q --allow-empty -m a; git tag z";
    shell(&project, &format!("{start}; cd inner; {start}"));
    project.build(RESUME);
    for change in [
        "git tag zz",
        "git -C inner commit -q --allow-empty -m b",
        "mkdir -p .git/info; echo scratch.py >>.git/info/exclude",
    ] {
        shell(&project, change);
        let run = project.build(RESUME).says("because git's commit changed");
        assert_eq!(
            payload(&run.wheels()[0]).contains(&"sample/scratch.py".to_owned()),
            change.starts_with("git")
        );
    }
}

#[test]
fn a_makefile_next_door_is_not_trusted_to_know_its_headers() {
    let project = sample("int other(void);\n#define EXTRA other()");
    project
        .write("../dep/d.h", "#define VALUE 1")
        .write("../dep/d.c", "#include \"d.h\"\nint other(void) { return VALUE; }");
    project.write("../dep/Makefile", "libd.a:\n\tcc -fPIC -c \"$(S)/d.c\" && ar rc $@ d.o\n").cmake(
            "include(ExternalProject)
            ExternalProject_Add(d SOURCE_DIR ${CMAKE_SOURCE_DIR}/../dep BINARY_DIR d CONFIGURE_COMMAND \"\" INSTALL_COMMAND \"\"
              BUILD_COMMAND make -f <SOURCE_DIR>/Makefile S=<SOURCE_DIR> BUILD_BYPRODUCTS d/libd.a)
            add_dependencies(core d)
            target_link_libraries(core PRIVATE ${CMAKE_BINARY_DIR}/d/libd.a)",
        );
    assert_eq!(resume(&project), (43, 4));
    project.build(RESUME).says("up to date");
    assert_eq!(resume(project.write("../dep/d.h", "#define VALUE 2")), (44, 1));
}

#[test]
fn fetched_sources_that_were_written_to_are_fetched_again() {
    let project = sample("#include \"extra.h\"");
    project.write("../dep/extra.h", "#define EXTRA 1");
    shell(&project, "cd ..; tar cf dep.tar dep");
    project.cmake(
        "include(FetchContent)
            FetchContent_Declare(dep URL ${CMAKE_SOURCE_DIR}/../dep.tar)
            FetchContent_MakeAvailable(dep)
            target_include_directories(core PRIVATE ${dep_SOURCE_DIR})
            if(EXISTS ${CMAKE_SOURCE_DIR}/docs/patch)
              file(APPEND ${dep_SOURCE_DIR}/extra.h +1)
            endif()",
    );
    assert_eq!(resume(&project), (43, 3));
    project.write("build/whlfactory/default/cmake/_deps/dep-src/extra.h", "#define EXTRA 9");
    assert_eq!(answer(&project.build(RESUME)), 43);
    assert_eq!(resume(project.write("docs/patch", "")), (44, 1));
    assert_eq!(resume(project.write("README.md", "")), (44, 0));
}
