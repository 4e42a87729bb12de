//! A file that preprocesses to the same text compiles once: across flavours, and from run to run.

use crate::harness::{CHECKED, Compiler, Project, at_each_width, evaluate, script};

const ANSWER: &str = "import sample; print(sample.answer)";

mod needs_time {
    use super::*;

    #[test]
    fn an_edit_that_changes_no_object_compiles_nothing_for_any_interpreter() {
        let mut project = Project::lean(CHECKED);
        let compiler = Compiler::new(&mut project, "");
        let resume = |lanes: u32| {
            let run = project
                .build(&format!("--python 3.11,3.12 --resume --no-test --lanes {lanes}"))
                .has_no_warning();
            assert_eq!(run.column("status"), ["built", "built"]);
            compiler.compiled()
        };
        assert_eq!(resume(2), "first.c module.c module.c second.c");
        project.write("tests/test_it.py", "# A comment").append("src/sample/__init__.py", "more = 1");
        assert_eq!(resume(1), "");
        project.append("core/core.h", "/* A comment */").cmake("# A comment");
        assert_eq!(resume(2), "");
        project.replace("core/second.c", "2 +", "3 +");
        assert_eq!(resume(1), "second.c");
        assert_eq!(
            fs_err::read_dir(project.root.join("build/whlfactory/default/objects")).unwrap().count(),
            4
        );
    }

    #[test]
    fn three_flavours_of_eleven_core_files_on_two_pythons_take_fifteen_compiles() {
        at_each_width(|| {
            let flavours =
                [1, 2, 3].map(|it| format!("f{it}: {{build: {{define: {{CMAKE_C_FLAGS: -DEXTRA={it}}}}}}}"));
            let mut project = Project::lean(&format!("{CHECKED}flavours: {{{}}}", flavours.join(", ")));
            for number in 0..9 {
                project.write(&format!("core/more{number}.c"), &format!("int more{number};"));
            }
            let compiler = Compiler::new(&mut project, "");
            project.build("--python 3.11,3.12 --no-test");
            assert_eq!(compiler.take("compiled").len(), 15);
        });
    }

    #[test]
    fn flavours_share_the_core_and_the_bindings_that_they_have_in_common() {
        let flavour =
            |number| format!("f{number}: {{build: {{define: {{CMAKE_C_FLAGS: -DEXTRA={number}}}}}}}");
        let mut project =
            Project::lean(&format!("{CHECKED}flavours: {{{}}}", [1, 2, 3].map(flavour).join(", ")));
        let compiler = Compiler::new(&mut project, "");
        let mut hashes = Vec::new();
        for lanes in [1, 6] {
            let run = project.build(&format!("--python 3.11,3.12 --mode debug --no-test --lanes {lanes}"));
            assert_eq!(compiler.compiled(), "first.c module.c module.c second.c second.c second.c");
            assert_eq!(run.column("compiled"), [3, 1, 1, 0, 1, 0]);
            assert_eq!([1, 3, 5].map(|at| evaluate(&run.wheels()[at], "3.12", ANSWER)), ["43", "44", "45"]);
            hashes.push(run.has_no_warning().column("sha256")[5].clone());
        }
        // Its tree has all that it needs.
        project
            .write("README.md", "")
            .build("--python 3.11,3.12 --mode debug --no-test --flavour f3 --resume");
        assert_eq!(compiler.compiled(), "");
        let alone = project.build("--python 3.12 --mode debug --no-test --flavour f3").column("sha256");
        assert_eq!(hashes, [alone[0].clone(), alone[0].clone()]);
    }

    #[test]
    fn a_tree_that_is_cleaned_for_safety_compiles_only_what_has_changed() {
        let mut project = Project::lean("");
        project.append("core/first.c", "const char *date = __DATE__;");
        for (epoch, compiled) in [("1000000000", 3), ("1500000000", 1)] {
            let run = project.set("SOURCE_DATE_EPOCH", epoch).build("--python 3.11 --no-test --resume");
            assert_eq!(run.column("compiled"), [compiled]);
            assert_eq!(run.stderr.contains("the toolchain has changed"), compiled == 1);
        }
    }

    #[test]
    fn a_launcher_that_changes_the_compile_gets_no_stale_object() {
        let mut project = Project::lean("").uninstalled();
        let launcher = project.home.path().join("launcher");
        script(&launcher, "exec \"$@\" -DLAUNCHED");
        project.set("CMAKE_C_COMPILER_LAUNCHER", &launcher).write("core/extra.h", "#define MORE 10");
        let lines = "#ifdef LAUNCHED\n#include \"extra.h\"\n#define EXTRA MORE + 1\n#endif\n#ifndef";
        let answer = |project: &Project| {
            evaluate(&project.build("--python 3.11 --resume").wheels()[0], "3.11", ANSWER)
        };
        assert_eq!(answer(project.replace("core/second.c", "#ifndef", lines)), "53");
        assert_eq!(answer(project.write("core/extra.h", "#define MORE 20")), "63");
        assert_eq!(answer(project.replace("core/second.c", "MORE + 1", "MORE + 2")), "64");
    }

    #[test]
    fn an_external_project_that_starts_anew_gets_its_objects_back() {
        let mut project = Project::lean("");
        let compiler = Compiler::new(&mut project, "");
        let lists = "cmake_minimum_required(VERSION 3.18)\nproject(sub C)\nadd_library(sub sub.c)";
        project.write_lists("sub/CMakeLists.txt", lists).write("sub/sub.c", "int sub;").cmake(
            "include(ExternalProject)\nExternalProject_Add(sub SOURCE_DIR ${CMAKE_SOURCE_DIR}/sub INSTALL_COMMAND \"\")",
        );
        assert_eq!(project.build("--python 3.11 --no-test -j 1").column("compiled"), [4]);
        assert_eq!(compiler.compiled(), "first.c module.c second.c sub.c");
        project.append("sub/CMakeLists.txt", "# A comment").build("--python 3.11 --no-test --resume");
        assert_eq!(compiler.compiled(), "");

        // By then no launcher is served.
        project
            .append("sub/CMakeLists.txt", "add_library(late EXCLUDE_FROM_ALL late.c)")
            .write("sub/late.c", "int late;");
        project.cmake("install(CODE \"execute_process(COMMAND cmake --build \\\"${CMAKE_BINARY_DIR}/sub-prefix/src/sub-build\\\" --target late)\")");
        project.build("--python 3.11 --no-test --resume");
        assert_eq!(compiler.compiled(), "late.c");
    }

    #[test]
    fn a_launcher_may_read_any_variable_of_its_flavour() {
        let mut project =
            Project::lean("flavours: {a: {build: {env: {NUMBER: 1}}}, b: {build: {env: {NUMBER: 2}}}}");
        let launcher = project.home.path().join("launcher");
        script(&launcher, "exec \"$@\" -DEXTRA=$(printenv NUM'BER')");
        let run = project.set("CMAKE_C_COMPILER_LAUNCHER", &launcher).build("--python 3.11 --no-test");
        assert_eq!([0, 1].map(|at| evaluate(&run.wheels()[at], "3.11", ANSWER)), ["43", "44"]);
    }
}

mod needs_cuda {
    use super::*;

    #[test]
    fn the_demos_cpu_and_cuda_flavours_compile_each_common_file_once() {
        let mut project = Project::copy_of("recipes/demo");
        project.know_cuda();
        let run =
            project.build("--python 3.11,3.12 --flavour cpu,cuda --quick --archs 80 -j 8").has_no_warning();
        // The kernel, and the file that names the backend.
        assert_eq!(run.column("compiled"), [5, 1, 2, 0], "{}", run.stderr);
        assert!(!run.stderr.contains("side lane"), "{}", run.stderr);
    }
}
