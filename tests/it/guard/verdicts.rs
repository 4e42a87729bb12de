//! The guard, on real trees.

use crate::harness::{CHECKED, Compiler, Project, at_each_width, evaluate, judge, python, script, tool};

/// Gives the core a definition that follows the interpreter.
const TAGGED: &str = "target_compile_definitions(core PRIVATE PY_TAG=3${Python_VERSION_MINOR})";
const TWO: &str = "--python 3.8,3.9";

/// Does that, and has both core files use it.
fn tag(project: &Project) -> &Project {
    project
        .append("core/first.c", "int first_tag = PY_TAG;")
        .append("core/second.c", "int second_tag = PY_TAG;");
    project.cmake(TAGGED)
}

/// A project whose core includes a header that `generator` makes. `value` is Python that gives its one number.
fn generating(generator: &str, value: &str) -> Project {
    let project = Project::guarded();
    project.write(
        "gen.py",
        &format!("import sys\nopen(sys.argv[1], 'w').write('#define EXTRA %d\\n' % {value})\n"),
    );
    project.write("gen.sh", "python \"$(dirname \"$0\")/gen.py\" \"$1\"\n");
    project.replace("core/second.c", "#ifndef", "#include \"made.h\"\n#ifndef");
    project.cmake(&format!("target_include_directories(core PRIVATE ${{CMAKE_BINARY_DIR}})\n{generator}"));
    project
}

const GENERATORS: [&str; 4] = [
    "add_custom_command(OUTPUT made.h COMMAND ${Python_EXECUTABLE} ${CMAKE_SOURCE_DIR}/gen.py made.h VERBATIM)
     target_sources(core PRIVATE made.h)",
    // The same command line for every interpreter.
    "add_custom_command(OUTPUT made.h COMMAND sh ${CMAKE_SOURCE_DIR}/gen.sh made.h VERBATIM)
     target_sources(core PRIVATE made.h)",
    // Runs on every build, and does not declare its output.
    "add_custom_target(always COMMAND python ${CMAKE_SOURCE_DIR}/gen.py made.h VERBATIM)
     add_dependencies(core always)",
    "execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_SOURCE_DIR}/gen.py ${CMAKE_BINARY_DIR}/made.h)",
];

/// Puts first on PATH a ninja that runs `on_dry_run` in place of a dry run.
fn wrap_ninja(project: &mut Project, on_dry_run: &str) {
    let folder = project.home.path().join("wrapped");
    let real = judge("ninja");
    script(
        &folder.join("ninja"),
        &format!("case \" $* \" in *' -n '*) {on_dry_run}; exit;; esac\nexec '{}' \"$@\"", real.display()),
    );
    project.prefer(&folder);
}

#[test]
fn a_dry_run_must_list_each_object_that_was_dropped() {
    let mut project = Project::guarded();
    project.cmake(TAGGED);
    // Lists only what is not the core's.
    wrap_ninja(
        &mut project,
        "grep -A12 '^build CMakeFiles/_native.dir/binding/module.c.o' whlfactory.ninja | sed -n 's/^  description = /[1 of 1] /p' | head -1",
    );
    project.run(TWO).exits(3).says("2 files would keep code");
    assert_eq!(project.dist().len(), 1);
}

#[test]
fn a_pattern_that_guards_nothing_is_pointed_out() {
    Project::lean("guard: {core: [kore/**]}")
        .build("--python 3.11 --no-test")
        .says("`guard.core` matches no source");
}

mod needs_cxx {
    use super::*;

    #[test]
    fn binding_libraries_are_found_anew_and_at_one_path() {
        for (requirement, lookup) in [
            (
                "pybind11",
                "set(PYBIND11_FINDPYTHON OFF)\nfind_package(pybind11 CONFIG REQUIRED)\nset(folders ${pybind11_INCLUDE_DIRS} ${PYTHON_INCLUDE_DIRS})",
            ),
            (
                "numpy",
                "find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)\nset(folders ${Python_NumPy_INCLUDE_DIRS})",
            ),
        ] {
            let mut project =
                Project::sample(&format!("{CHECKED}build: {{requires: [{requirement}]}}")).uninstalled();
            project.know_cxx().use_lean_binding().replace(
                "CMakeLists.txt",
                "LANGUAGES C)",
                &format!("LANGUAGES C CXX)\n{lookup}\ninclude_directories(${{folders}})"),
            );
            assert_eq!(
                project.build("--python 3.11,3.12").has_no_warning().column("compiled"),
                [3, 1],
                "{requirement}"
            );
            assert!(
                project
                    .read("build/whlfactory/default/logs/3.11.log")
                    .contains(&format!("slot/site/{requirement}"))
            );
        }
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn a_core_that_the_launcher_cannot_share_is_judged_by_its_command() {
        at_each_width(|| {
            let mut project = Project::guarded();
            let compiler = Compiler::new(&mut project, "");
            project.cmake(TAGGED).cmake("target_compile_options(core PRIVATE -g3)");
            project.run(TWO).exits(3).says("2 core files").says("-DPY_TAG=38 became -DPY_TAG=39");
            assert_eq!(compiler.compiled().matches("first.c").count(), 1);
        });
    }

    #[test]
    fn a_definition_that_the_core_ignores_costs_nothing() {
        at_each_width(|| {
            let project = Project::guarded();
            assert_eq!(project.cmake(TAGGED).build(TWO).has_no_warning().column("compiled"), [3, 1]);
        });
    }

    #[test]
    fn a_flag_that_would_rebuild_the_core_stops_the_build_before_it_does() {
        let mut project = Project::guarded();
        let compiler = Compiler::new(&mut project, "");
        tag(&project);
        for arguments in ["--lanes 1", "--lanes 1 --resume", "-j 16"] {
            let run = project.run(&format!("{TWO} {arguments}")).exits(3);
            let run = run.says("switching to Python 3.9 would recompile 2 core files (about ");
            let run = run.says("core/first.c, core/second.c");
            run.says("cause: their command line changed: -DPY_TAG=38 became -DPY_TAG=39");
            assert_eq!(project.dist().len(), 1);
            if arguments.ends_with("--resume") {
                assert_eq!(compiler.compiled().matches("first.c").count(), 1);
            }
        }
    }

    #[test]
    fn a_unity_build_is_guarded_too() {
        at_each_width(|| {
            let project = Project::guarded();
            tag(&project)
                .run("--python 3.8,3.9 -D CMAKE_UNITY_BUILD=ON")
                .exits(3)
                .says("core/first.c")
                .has_no_warning();
        });
    }

    #[test]
    fn another_pythons_headers_or_library_are_refused_whatever_the_recipe_says() {
        let other = python("3.8");
        for (misuse, what) in [
            (
                format!("target_include_directories(_native BEFORE PRIVATE \"{}\")", other.include.display()),
                "headers",
            ),
            (
                format!(
                    "target_compile_options(core PRIVATE -include \"{}/patchlevel.h\")",
                    other.include.display()
                ),
                "headers",
            ),
            ("target_link_libraries(_native PRIVATE python3.8)".to_owned(), "library"),
        ] {
            let project = Project::lean("guard: {on-core: ignore, on-other: ignore}");
            project
                .cmake(&misuse)
                .run("--python 3.9")
                .exits(3)
                .says(&format!("uses another Python's {what}"));
            assert!(project.dist().is_empty());
        }
    }

    #[test]
    fn a_target_named_after_the_interpreter_is_the_same_core_again() {
        let project = Project::guarded();
        project.cmake("add_library(extra${Python_VERSION_MINOR} STATIC core/first.c)");
        assert_eq!(project.build(TWO).has_no_warning().column("compiled"), [4, 1]);
        project.cmake("target_compile_options(extra${Python_VERSION_MINOR} PRIVATE -g3)");
        project.run(TWO).exits(3).says("1 core file").says("their target's name or folder changed");
    }

    #[test]
    fn other_needless_rebuilds_warn_and_the_recipe_sets_the_level() {
        at_each_width(|| {
            let project = Project::lean("").uninstalled();
            tag(&project).build(TWO).says("warning: switching to Python 3.9 would recompile 2 files");
            project.write("whlfactory.yaml", "guard: {on-other: error}").run(TWO).exits(3);
            project
                .write("whlfactory.yaml", "guard: {core: [core], on-core: ignore}")
                .build(TWO)
                .has_no_warning();
        });
    }

    #[test]
    fn pythons_folder_on_the_cores_command_line_costs_nothing() {
        at_each_width(|| {
            let project = Project::sample(CHECKED).uninstalled();
            project.use_lean_binding().cmake("target_link_libraries(core PRIVATE Python::Module)");
            assert_eq!(project.build(TWO).has_no_warning().column("compiled"), [3, 1]);
            project.append("core/first.c", "#include <Python.h>");
            project.run(TWO).exits(3).says("core/first.c").says("they include Python's headers");
        });
    }

    #[test]
    fn a_generator_that_makes_the_same_bytes_leaves_the_core_alone() {
        for generator in GENERATORS {
            assert_eq!(
                generating(generator, "7").build(TWO).has_no_warning().column("compiled"),
                [3, 1],
                "{generator}"
            );
        }
    }

    #[test]
    fn a_generator_whose_output_follows_the_interpreter_is_never_stale() {
        for generator in GENERATORS {
            let project = generating(generator, "sys.version_info[1]");
            project.run(TWO).exits(3).says("core/second.c").says("made.h");
            let run = project
                .write("whlfactory.yaml", "")
                .build("--python 3.8,3.9 --resume")
                .says("warning: switching");
            assert_eq!(
                evaluate(&run.wheels()[1], "3.9", "import sample; print(sample.answer)"),
                "51",
                "{generator}"
            );
        }
    }

    #[test]
    fn a_generator_built_from_source_is_not_built_again() {
        at_each_width(|| {
            let tool = "add_executable(tool core/tool/main.c)
        add_custom_command(OUTPUT made.h COMMAND tool COMMAND python ${CMAKE_SOURCE_DIR}/gen.py made.h DEPENDS tool VERBATIM)
        target_sources(core PRIVATE made.h)";
            let project = generating(tool, "7");
            project.write("core/tool/main.c", "int main(void) { return 0; }");
            assert_eq!(project.build(TWO).has_no_warning().column("compiled"), [4, 1]);
            project
                .append("core/tool/main.c", "int version = V;")
                .cmake("target_compile_definitions(tool PRIVATE V=${Python_VERSION_MINOR})")
                .run(TWO)
                .exits(3)
                .says("core/tool/main.c");
        });
    }

    #[test]
    fn headers_that_ninja_does_not_see_are_still_the_right_ones() {
        for hiding in [
            "target_compile_options(_native PRIVATE -MMD)",
            "target_precompile_headers(_native PRIVATE <Python.h>)",
        ] {
            let run = Project::sample(CHECKED).cmake(hiding).build(TWO);
            assert_eq!(run.column("test"), ["passed", "passed"]);
            assert_eq!(run.column("reused")[1], 2);
        }
    }

    #[test]
    fn a_dry_run_that_cannot_be_read_or_believed_is_never_a_pass() {
        for (answer, complaint) in [
            ("true", "cannot read Ninja's dry run"),
            ("echo '[0/1] Re-running CMake...'", "cannot read Ninja's dry run"),
            ("echo 'ninja: no work to do.'", "would keep code compiled from headers that have changed"),
        ] {
            let mut project = Project::lean("").uninstalled();
            wrap_ninja(&mut project, answer);
            project.run(TWO).exits(3).says(complaint);
            assert_eq!(project.dist().len(), 1);
        }
    }

    #[test]
    fn an_edit_in_the_middle_of_a_run_is_not_blamed_on_the_switch() {
        let mut project = Project::guarded();
        let header = project.root.join("core/core.h");
        // The link comes after all compiles, and the edit is made once.
        let edit =
            format!("[ $file != link ] || ! mkdir \"$here/done\" || sed -i s/40/41/ '{}'", header.display());
        Compiler::new(&mut project, &edit);
        let run = project.build(TWO).has_no_warning();
        assert_eq!(evaluate(&run.wheels()[1], "3.9", "import sample; print(sample.answer)"), "43");
        assert_eq!(project.build("--python 3.8,3.9 --resume").column("status")[0], "built");
    }

    #[test]
    fn old_cmake_and_ninja_give_the_same_verdicts() {
        let mut project = generating(GENERATORS[0], "7");
        project.prefer(&tool("old/bin")).set("PATH", format!("{}:/usr/bin:/bin", tool("old/bin").display()));
        let run = project.build("--python 3.8,3.9").has_no_warning();
        assert_eq!(run.column("compiled"), [3, 1]);
        assert!(run.column("options")[0]["CMAKE_MAKE_PROGRAM"].as_str().unwrap().contains("/old/"));
        tag(&project).run(TWO).exits(3).says("-DPY_TAG=38 became -DPY_TAG=39");
    }
}

mod needs_fortran {
    use super::*;

    #[test]
    fn a_fortran_core_is_guarded_though_ninja_compiles_a_copy() {
        let project = Project::guarded();
        project.write("core/second.f90", "integer(4) function second() bind(c)\nsecond = 2\nend function\n");
        project.replace("CMakeLists.txt", "LANGUAGES C", "LANGUAGES C Fortran");
        project.replace("CMakeLists.txt", "core/*.c)", "core/*.f90)");
        project.replace("binding/module.c", "first()", "40");
        assert_eq!(project.build(TWO).has_no_warning().column("compiled"), [2, 1]);
        project.cmake("target_compile_options(core PRIVATE -fmax-errors=${Python_VERSION_MINOR})");
        project.run(TWO).exits(3).says("would recompile 1 core file").says("core/second.f90");
    }
}
