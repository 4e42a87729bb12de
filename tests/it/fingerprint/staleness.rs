//! Ways in which a kept tree could hand a wheel something old.

use crate::harness::{CHECKED, Process, Project, at_each_width, evaluate, member, payload};

const TWO: &str = "--python 3.11,3.12";
const RESUME: &str = "--python 3.11 --resume --no-test";

#[test]
fn a_wheel_whose_only_module_is_another_pythons_is_refused() {
    let project = Project::lean("").uninstalled();
    project.cmake("install(TARGETS _native DESTINATION other)\ninstall(CODE \"file(TOUCH \\\"${SKBUILD_PLATLIB_DIR}/lost.cpython-38-x86_64-linux-gnu.so\\\")\")");
    project.run(RESUME).exits(3).says("lost.cpython-38");
}

#[test]
fn an_outside_file_that_changes_during_the_build_is_read_again() {
    let project = Project::lean("").uninstalled();
    project.write("../shared.txt", "old").cmake(
        "set(shared ${CMAKE_SOURCE_DIR}/../shared.txt)
         add_custom_command(OUTPUT copy.txt COMMAND cp ${shared} copy.txt COMMAND sed -i s/old/new/ ${shared} DEPENDS ${shared} VERBATIM)
         add_custom_target(copy ALL DEPENDS copy.txt)
         install(FILES ${CMAKE_BINARY_DIR}/copy.txt DESTINATION sample)",
    );
    assert_eq!(member(&project.build(RESUME).wheels()[0], "copy.txt"), "old");
    assert_eq!(member(&project.build(RESUME).wheels()[0], "copy.txt"), "new");
}

#[test]
fn a_library_that_was_just_built_beats_an_installed_one() {
    let project = Project::lean("").uninstalled();
    project.write("../prefix/old.c", "int first(void) { return 0; }\nint second(void) { return 0; }");
    let compile = Process::new("cc").args(["-shared", "-fPIC", "old.c", "-o", "libcore.so"]);
    compile.current_dir(project.root.join("../prefix")).output().unwrap();
    project.replace("CMakeLists.txt", "$ORIGIN", "${CMAKE_SOURCE_DIR}/../prefix");
    let run = project.replace("CMakeLists.txt", "TARGETS core", "TARGETS").build("--python 3.11");
    assert_eq!(evaluate(&run.wheels()[0], "3.11", "import sample; print(sample.answer)"), "42");
}

#[test]
fn the_folder_of_a_linked_file_is_not_searched_for_headers() {
    let outside = tempfile::tempdir().unwrap();
    fs_err::write(outside.path().join("bystander.h"), "").unwrap();
    fs_err::write(outside.path().join("libempty.a"), "!<arch>\n").unwrap();
    let project = Project::lean("").uninstalled();
    project.cmake(&format!("target_link_libraries(core PRIVATE {}/libempty.a)", outside.path().display()));
    project.build("--python 3.12 --no-test");
    let search = project.shell("grep --recursive --files-with-matches bystander build").output().unwrap();
    assert_eq!((search.status.code(), &*search.stdout), (Some(1), &b""[..]));
}

mod needs_time {
    use super::*;

    #[test]
    fn a_server_that_a_command_leaves_running_does_not_hold_the_run() {
        let project = Project::lean("prepare: [sh -c 'sleep 300 & echo $! >server.pid']").uninstalled();
        project.build(RESUME);
        Process::new("sh")
            .args(["-c", "kill $(cat server.pid)"])
            .current_dir(&project.root)
            .output()
            .unwrap();
    }

    #[test]
    fn what_the_interpreter_answered_or_compiled_is_asked_again() {
        at_each_width(|| {
            let project = Project::lean("").uninstalled();
            project.write("tag.c", "int tag = TAG;").write(
            "cc.py",
            "import os, sys\nos.execvp('cc', ['cc', '-DTAG=%d' % sys.version_info[1], '-c'] + sys.argv[1:])",
        );
            project.cmake(
        "if(NOT EXISTS ${CMAKE_BINARY_DIR}/abi.txt)
           execute_process(COMMAND ${Python_EXECUTABLE} --version OUTPUT_FILE ${CMAKE_BINARY_DIR}/abi.txt)
         endif()
         add_custom_command(OUTPUT tag.o COMMAND python ${CMAKE_SOURCE_DIR}/cc.py ${CMAKE_SOURCE_DIR}/tag.c -o tag.o DEPENDS tag.c VERBATIM)
         target_sources(_native PRIVATE tag.o)
         install(FILES ${CMAKE_BINARY_DIR}/abi.txt DESTINATION sample)",
    );
            let wheel = project.build(TWO).wheels().remove(1);
            assert!(member(&wheel, "abi.txt").starts_with("Python 3.12"));
            let tag = "import ctypes, sample; print(ctypes.c_int.in_dll(ctypes.CDLL(sample._native.__file__), 'tag').value)";
            assert_eq!(evaluate(&wheel, "3.12", tag), "12");
        });
    }

    #[test]
    fn resuming_sees_a_hidden_header_an_archive_in_an_option_and_a_large_copy() {
        let project = Project::lean("").uninstalled();
        let archive = |value: u32| {
            project.write("vendor/ext.c", &format!("int ext = {value};"));
            let shell = Process::new("sh").args(["-c", "cc -c ext.c && ar rcD libext.a ext.o"]);
            shell.current_dir(project.root.join("vendor")).output().unwrap();
        };
        archive(1);
        project.write("k.c", "#include \"k.h\"\nint k = K;").write("k.h", "#define K 1");
        project.write("data/model.bin", &"x".repeat(5 << 20)).write("data/a.txt", "").cmake(
        "add_custom_command(OUTPUT k.o COMMAND cc -c ${CMAKE_SOURCE_DIR}/k.c -o k.o DEPENDS k.c VERBATIM)
         target_sources(_native PRIVATE k.o)
         target_link_options(core PRIVATE -Wl,--whole-archive,${CMAKE_SOURCE_DIR}/vendor/libext.a,--no-whole-archive)
         file(COPY data DESTINATION .)
         install(DIRECTORY ${CMAKE_BINARY_DIR}/data DESTINATION sample)",
    );
        project.build(RESUME);
        archive(2);
        fs_err::remove_file(project.root.join("data/model.bin")).unwrap();
        let resumed = project.write("k.h", "#define K 2").build(RESUME);
        assert_eq!(resumed.column("compiled"), [1]);
        assert_eq!(resumed.column("sha256"), project.build("--python 3.11 --no-test").column("sha256"));
    }

    #[test]
    fn an_earlier_cells_module_in_the_source_folder_stays_out() {
        at_each_width(|| {
            let project = Project::sample("wheel: {py-api: cp312}").uninstalled();
            project.use_lean_binding().cmake(
        "set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/src/sample)",
    );
            for wheel in project.build("--python 3.12,3.11").wheels() {
                assert_eq!(payload(&wheel).iter().filter(|name| name.contains("_native")).count(), 1);
            }
        });
    }

    #[test]
    fn an_earlier_wheel_with_another_tag_is_pointed_out() {
        let project = Project::lean("").uninstalled();
        let plain = project.link_c_library().read("core/first.c");
        project.append(
            "core/first.c",
            "#include <sys/random.h>\nint noise(char *b) { return getrandom(b, 1, 0); }",
        );
        let old = project.build(RESUME).has_no_warning().wheels().remove(0);
        project.write("core/first.c", &plain).build(RESUME).says("may prefer an older wheel");
        assert!(old.exists());
        project.run("verify dist").exits(1).says("either of two wheels").says("built from different sources");
    }

    #[test]
    fn a_link_in_the_tree_does_not_put_the_users_files_at_risk() {
        let project = Project::lean("stage: [{from: '${build}/notes', to: sample/notes/}]").uninstalled();
        project.write("notes/mine.txt", "mine").write("stamp.in", "${Python_VERSION_MINOR}").cmake(
            "file(CREATE_LINK ${CMAKE_SOURCE_DIR}/notes ${CMAKE_BINARY_DIR}/notes SYMBOLIC)
         configure_file(stamp.in notes/stamp.txt)",
        );
        let tomorrow = std::time::SystemTime::now() + std::time::Duration::from_secs(86_400);
        std::fs::File::open(project.root.join("notes/mine.txt")).unwrap().set_modified(tomorrow).unwrap();
        project.build(TWO);
        assert_eq!(project.read("notes/mine.txt"), "mine");
    }

    #[test]
    fn an_external_project_follows_the_interpreter_and_its_own_sources() {
        let project = Project::sample(CHECKED).uninstalled();
        project.use_lean_binding();
        project.write(
            "inner/CMakeLists.txt",
            &project
                .read("CMakeLists.txt")
                .replace("core/", "../core/")
                .replace("binding/", "../binding/")
                .replace("PUBLIC core", "PUBLIC ../core"),
        );
        project.write("whlfactory.yaml", &CHECKED.replace("guard: {core: [core/**]}", "")).write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.18...4.0)\nproject(outer NONE)\ninclude(ExternalProject)
        ExternalProject_Add(inner SOURCE_DIR ${CMAKE_SOURCE_DIR}/inner USES_TERMINAL_BUILD ON CMAKE_ARGS -DCMAKE_INSTALL_PREFIX=${CMAKE_BINARY_DIR}/out)
        install(DIRECTORY ${CMAKE_BINARY_DIR}/out/ DESTINATION .)",
    );
        let modules =
            payload(&project.build(TWO).wheels()[1]).into_iter().filter(|name| name.contains("_native"));
        assert_eq!(Vec::from_iter(modules), ["sample/_native.cpython-312-x86_64-linux-gnu.so"]);
        let run = project.replace("core/core.h", "40", "50").build("--python 3.12 --resume");
        assert_eq!(evaluate(&run.wheels()[0], "3.12", "import sample; print(sample.answer)"), "52");
    }

    #[test]
    fn resuming_sees_changes_beyond_the_projects_folder() {
        let project = Project::lean(
            "stage: [{from: ../include, to: sample/include/}]\nproject: {readme: ../README.md}",
        )
        .uninstalled();
        for name in ["../include/a.h", "../extra/a.c", "../data/a.txt", "../README.md"] {
            project.write(name, "");
        }
        let archive = |value: u32| {
            project.write("../ext/ext.c", &format!("int ext = {value};"));
            Process::new("sh")
                .args(["-c", "cc -c ext.c && ar rcD libext.a ext.o"])
                .current_dir(project.root.join("../ext"))
                .output()
                .unwrap();
        };
        archive(1);
        project.append("core/first.c", "extern int ext;\nint get(void) { return ext; }").cmake(
        "file(GLOB extra ../extra/*.c)\ntarget_sources(core PRIVATE ${extra})\ninstall(DIRECTORY ../data/ DESTINATION sample)
         target_link_directories(core PRIVATE ../ext)\ntarget_link_libraries(core PRIVATE ext)",
    );
        let mut hashes = project.build(RESUME).column("sha256");
        assert_eq!(project.build(RESUME).column("status"), ["skipped"]);
        for name in
            ["../include/b.h", "../extra/b.c", "../data/a.txt", "../data/b.txt", "../README.md", "archive"]
        {
            if name == "archive" {
                archive(2)
            } else {
                _ = project.write(name, "int changed;")
            }
            let hash = project.build(RESUME).column("sha256").remove(0);
            assert!(!hashes.contains(&hash), "{name}");
            hashes.push(hash);
        }
    }

    #[test]
    fn resuming_repeats_commands_that_read_what_they_do_not_declare() {
        let mut project = Project::lean("").uninstalled();
        project
            .write("gen.sh", "echo $TASTE >taste.txt")
            .write("exports.map", "{ global: *; };")
            .write("data/a.py", "a")
            .write("data/b.py", "b");
        project.cmake(
            "add_custom_command(OUTPUT taste.txt COMMAND sh ${CMAKE_SOURCE_DIR}/gen.sh VERBATIM)
         add_custom_target(taste ALL DEPENDS taste.txt)
         target_link_options(core PRIVATE LINKER:--version-script=${CMAKE_SOURCE_DIR}/exports.map)
         file(COPY data DESTINATION .)
         install(DIRECTORY ${CMAKE_BINARY_DIR}/data DESTINATION sample)
         install(FILES ${CMAKE_BINARY_DIR}/taste.txt DESTINATION sample)",
        );
        project.set("TASTE", "old").build(RESUME);
        assert_eq!(member(&project.set("TASTE", "new").build(RESUME).wheels()[0], "taste.txt"), "new\n");
        fs_err::remove_file(project.root.join("data/b.py")).unwrap();
        let resumed = project.write("exports.map", "{ global: first; local: *; };").build(RESUME);
        assert_eq!(resumed.column("compiled"), [0]);
        assert_eq!(resumed.column("sha256"), project.build("--python 3.11 --no-test").column("sha256"));
    }

    #[test]
    fn an_edit_that_no_graph_names_is_not_blamed_on_the_switch() {
        at_each_width(|| {
            let project = Project::guarded();
            project
                .write("NUMBER", "1")
                .cmake("file(READ NUMBER number)\ntarget_compile_definitions(core PRIVATE EXTRA=${number})")
                .build(TWO);
            assert_eq!(
                project
                    .write("NUMBER", "2")
                    .build("--python 3.11,3.12 --resume")
                    .has_no_warning()
                    .column("compiled"),
                [1, 0]
            );
        });
    }

    #[test]
    fn ordinary_cmake_raises_no_false_alarm() {
        for addition in [
            "add_custom_target(loud ALL COMMAND true USES_TERMINAL)\nforeach(name a b c)\npython_add_library(${name} MODULE core/../binding/module.c)\ntarget_link_libraries(${name} PRIVATE core)\nendforeach()",
            "add_custom_target(version COMMAND sh -c \"echo >made.h\" BYPRODUCTS made.h VERBATIM)\nadd_dependencies(core version)",
            "add_custom_command(OUTPUT made.h COMMAND python -c \"open('made.h', 'w').write(' ' * 5000000)\" VERBATIM)\ntarget_sources(core PRIVATE made.h)",
        ] {
            let project = Project::sample(CHECKED).uninstalled();
            project
                .use_lean_binding()
                .write("toolchain.cmake", "string(APPEND CMAKE_C_FLAGS_INIT \" -Wall\")")
                .append("core/first.c", "#if __has_include(\"made.h\")\n#include \"made.h\"\n#endif");
            project.cmake(&format!(
                "target_include_directories(core PRIVATE ${{CMAKE_BINARY_DIR}})\n{addition}"
            ));
            let run =
                project.build(&format!("{TWO} -D CMAKE_TOOLCHAIN_FILE=toolchain.cmake")).has_no_warning();
            assert_eq!(run.column("compiled")[1], 1, "{addition}");
        }
    }

    #[test]
    fn a_file_that_only_an_earlier_configure_wrote_does_not_ship() {
        let project = Project::lean("stage: [{from: '${build}/staged/*', to: sample/}]").uninstalled();
        project.cmake(
            "file(WRITE ${CMAKE_BINARY_DIR}/gen/info${Python_VERSION_MINOR}.txt x)
         configure_file(pyproject.toml staged/one.txt COPYONLY)
         if(NOT EXISTS ${CMAKE_BINARY_DIR}/gen/once)
           file(WRITE ${CMAKE_BINARY_DIR}/gen/once/kept.txt x)
         endif()
         install(DIRECTORY ${CMAKE_BINARY_DIR}/gen/ DESTINATION sample)",
        );
        let texts = |arguments: &str| {
            Vec::from_iter(
                payload(project.build(arguments).wheels().last().unwrap())
                    .into_iter()
                    .filter(|name| name.ends_with(".txt")),
            )
        };
        assert_eq!(texts(TWO), ["sample/info12.txt", "sample/once/kept.txt", "sample/one.txt"]);
        project.replace("CMakeLists.txt", "one.txt", "two.txt");
        assert_eq!(texts(RESUME), ["sample/info11.txt", "sample/once/kept.txt", "sample/two.txt"]);
    }

    #[test]
    fn flavours_that_link_into_the_source_folder_keep_their_own_binaries() {
        let project = Project::lean(
            "flavours: {full: {build: {define: {FULL: ON, CMAKE_C_FLAGS: -DEXTRA=1}}}, lite: }",
        )
        .uninstalled();
        project.replace(
            "CMakeLists.txt",
            "file(GLOB",
            "set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/src/sample)\nfile(GLOB",
        );
        project
            .replace("CMakeLists.txt", "install(", "#")
            .cmake("if(FULL)\nadd_library(extra SHARED core/first.c)\nendif()");
        for arguments in ["--python 3.11", "--python 3.11 --resume", "--python 3.11 --resume -o dist/again"] {
            let wheels = project.build(arguments).wheels();
            assert_eq!(
                Vec::from_iter(wheels.iter().map(|wheel| evaluate(
                    wheel,
                    "3.11",
                    "import sample; print(sample.answer)"
                ))),
                ["43", "42"]
            );
            assert_eq!(
                Vec::from_iter(
                    wheels.iter().map(|wheel| payload(wheel).contains(&"sample/libextra.so".to_owned()))
                ),
                [true, false]
            );
        }
    }
}
