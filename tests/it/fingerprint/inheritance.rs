//! Nothing that one cell's build has made or found out reaches another cell's wheel, unless it is proved the same.

use crate::harness::{Compiler, Project, Run, at_each_width, evaluate, member, payload, script};

const TWO: &str = "--python 3.11,3.12 --no-test";

/// The sample, whose `sample.minor` comes from the macro `MINOR`, which these lines define.
fn with_minor(lines: &str) -> Project {
    let project = Project::lean("guard: {core: [core/**]}");
    project.replace("binding/module.c", "PY_MINOR_VERSION", "MINOR");
    project.replace("binding/module.c", "#include \"core.h\"", &format!("#include \"core.h\"\n{lines}"));
    project.cmake("target_include_directories(_native PRIVATE ${CMAKE_BINARY_DIR} .)");
    project
}

#[track_caller]
fn has_each_its_own_minor(run: &Run) {
    for (wheel, minor) in run.wheels().iter().zip(["11", "12"]) {
        assert_eq!(evaluate(wheel, &format!("3.{minor}"), "import sample; print(sample.minor)"), minor);
    }
}

fn names_in(run: &Run, cell: usize) -> String {
    payload(&run.wheels()[cell]).join(" ")
}

#[test]
fn a_compiler_that_a_custom_command_names_by_its_path_is_shared_too() {
    let project = Project::lean("");
    project.write("one.c", "int one;").write("two.c", "int two;").cmake(
        "configure_file(two.c two.c)
        add_custom_target(more ALL COMMAND ${CMAKE_C_COMPILER} -c ${CMAKE_SOURCE_DIR}/one.c -o one.o
          COMMAND make two.o CC=${CMAKE_C_COMPILER} VERBATIM)",
    );
    assert_eq!(project.build(TWO).has_no_warning().column("compiled"), [5, 1]);
}

#[test]
fn a_launcher_that_runs_python_is_seen_to() {
    let mut project = Project::lean("");
    let launcher = project.home.path().join("launcher");
    let minor = "python -c 'import sys; print(sys.version_info[1])'";
    script(
        &launcher,
        &format!("case \"$*\" in *second.c) exec \"$@\" -DEXTRA=$({minor});; esac\nexec \"$@\""),
    );
    let run = project.set("CMAKE_C_COMPILER_LAUNCHER", &launcher).build(TWO).says("runs Python");
    assert_eq!(evaluate(&run.wheels()[1], "3.12", "import sample; print(sample.answer)"), "54");
    assert_eq!(run.column("compiled"), [3, 2]);
}

#[test]
fn each_cell_has_a_temporary_folder_of_its_own() {
    let project = with_minor("#include \"minor.h\"");
    project
        .write("note.sh", "set -C; echo \"#define MINOR $1\" >\"$TMPDIR/minor.h\"; cp \"$TMPDIR/minor.h\" .");
    project.cmake(
        "add_custom_command(OUTPUT minor.h COMMAND sh ${CMAKE_SOURCE_DIR}/note.sh ${Python_VERSION_MINOR} VERBATIM)
        target_sources(_native PRIVATE minor.h)",
    );
    has_each_its_own_minor(&project.build(&format!("{TWO} --lanes 2")));
}

/// Its build makes `minor.h` in `$folder` unless it is there, as cargo takes a build script's output for current.
/// `set_up` is shell code that runs in `part`, which is a crate.
fn with_lasting_header(set_up: &str) -> Project {
    let project = with_minor("#include \"minor.h\"");
    project.write("part/Cargo.toml", "package.name = 'part'").write("part/src/lib.rs", "");
    let header = r##"[ -e "$folder/out" ] || { mkdir "$folder/out"; echo "#define MINOR $1" >"$folder/out/minor.h"; }"##;
    project.write("part/make.sh", &format!("{set_up}\n{header}\ncp \"$folder/out/minor.h\" \"$2\""));
    project.cmake(
        "add_custom_command(OUTPUT minor.h COMMAND sh -e make.sh ${Python_VERSION_MINOR} ${CMAKE_BINARY_DIR}
          WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/part VERBATIM)
        target_sources(_native PRIVATE minor.h)",
    );
    project
}

#[test]
fn a_target_folder_that_cargo_is_given_outside_is_each_cells_own() {
    let mut project = with_lasting_header(
        r#"folder=$(cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\).*/\1/')
        mkdir -p "$folder""#,
    );
    let outside = project.home.path().join("target");
    has_each_its_own_minor(&project.set("CARGO_TARGET_DIR", &outside).build(TWO));
    assert!(!outside.exists());
}

#[test]
fn a_change_that_a_killed_run_had_set_aside_is_put_back_by_the_next() {
    let project = Project::lean("");
    // The second configure is the one without the edit.
    project.write(
        "../user.sh",
        "if mkdir ../has-edited; then sed -i s/40/41/ core/core.h
        elif mkdir ../has-killed; then kill -KILL $(cat ../pid); fi",
    );
    project.cmake("execute_process(COMMAND sh ../user.sh WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})");
    let whlfactory = env!("CARGO_BIN_EXE_whlfactory");
    let killed =
        project.shell(&format!("echo $$ >../pid; exec '{whlfactory}' --python 3.11")).output().unwrap();
    assert_eq!(killed.status.code(), None);
    assert!(project.read("core/core.h").contains("40"));
    project.build("--python 3.11 --no-test");
    assert!(project.read("core/core.h").contains("41") && !project.root.join(".whlfactory-aside").exists());
}

#[test]
fn steps_that_the_recipe_vouches_for_run_once_and_reach_every_wheel() {
    let project = Project::lean("build: {same-for-all-pythons: [tables]}\nguard: {core: [core/**]}");
    project.write(
        "tables.sh",
        "echo >>\"${0%/*}/../runs\"; echo '#define EXTRA 1' >extra.h; echo made >made.txt; cp made.txt \"$1/put.txt\"",
    );
    project.replace("core/second.c", "#ifndef", "#include \"extra.h\"\n#ifndef").cmake(
        "add_custom_target(tables COMMAND sh ${CMAKE_SOURCE_DIR}/tables.sh ${SKBUILD_PLATLIB_DIR} VERBATIM)
        add_dependencies(core tables)
        target_include_directories(core PRIVATE ${CMAKE_BINARY_DIR})
        install(FILES ${CMAKE_BINARY_DIR}/made.txt DESTINATION sample)",
    );
    let run = project.build(&format!("{TWO} -j 8")).has_no_warning();
    assert_eq!(
        (project.read("../runs"), run.column("compiled")),
        ("\n".to_owned(), vec![3.into(), 1.into()])
    );
    assert_eq!(["made.txt", "put.txt"].map(|name| member(&run.wheels()[1], name)), ["made\n", "made\n"]);
    project.replace("whlfactory.yaml", "tables", "tabels").run(TWO).exits(2).says("no target `tabels`");
}

#[test]
fn a_library_that_is_changed_after_its_link_is_linked_again() {
    let project = Project::lean("");
    project.write("mark.sh", "echo \"marked for $2\" >>\"$1\"; grep -a -o 'marked for 1.' \"$1\" >marks.txt");
    project.cmake(
        "add_custom_target(mark ALL COMMAND sh ${CMAKE_SOURCE_DIR}/mark.sh $<TARGET_FILE:core> ${Python_VERSION_MINOR}
          DEPENDS _native VERBATIM)
        install(FILES ${CMAKE_BINARY_DIR}/marks.txt DESTINATION sample)",
    );
    assert_eq!(member(&project.build(TWO).wheels()[1], "marks.txt"), "marked for 12\n");
}

#[test]
fn a_header_that_a_post_build_command_writes_again_costs_no_compile() {
    let project = Project::lean("guard: {core: [core/**]}");
    project.write("tool.c", "int main(void) { return 0; }");
    project.replace("core/second.c", "#ifndef", "#include \"table.h\"\n#ifndef").cmake(
        "add_executable(tool tool.c)
        add_custom_command(TARGET tool POST_BUILD COMMAND touch table.h)
        add_dependencies(core tool)
        target_include_directories(core PRIVATE ${CMAKE_BINARY_DIR})
        target_compile_options(core PRIVATE -g3)",
    );
    assert_eq!(project.build(TWO).has_no_warning().column("compiled"), [4, 1]);
}

#[test]
fn every_cell_gets_what_prepare_wrote_as_it_wrote_it() {
    let project = Project::lean("prepare: ['sh make.sh \"${build}\"']");
    project.write("make.sh", "mkdir -p \"$1\"; echo plain >\"$1/made.txt\"").cmake(
        "file(APPEND ${CMAKE_BINARY_DIR}/made.txt ${Python_VERSION_MINOR})
        install(FILES ${CMAKE_BINARY_DIR}/made.txt DESTINATION sample)",
    );
    assert_eq!(member(&project.build(TWO).wheels()[1], "made.txt"), "plain\n12");
}

mod needs_fortran {
    use super::*;

    #[test]
    fn a_build_with_modules_is_resumed_after_an_edit() {
        let project = Project::lean("");
        project.write("more.f90", "module more\nend module\n");
        project.cmake("enable_language(Fortran)\nadd_library(more more.f90)");
        project.build("--python 3.11 --no-test");
        let run = project.replace("core/second.c", "2 +", "3 +").build("--python 3.11 --no-test --resume");
        assert_eq!(evaluate(&run.wheels()[0], "3.11", "import sample; print(sample.answer)"), "43");
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn a_tools_folder_or_an_environment_that_a_build_makes_in_the_project_is_undone() {
        for (folder, mark) in [("target", "CACHEDIR.TAG"), (".venv", "pyvenv.cfg")] {
            let project =
                with_lasting_header(&format!("folder={folder}; mkdir -p $folder; touch $folder/{mark}"));
            has_each_its_own_minor(&project.build(TWO));
            assert!(!project.root.join("part").join(folder).exists());
        }
    }

    #[test]
    fn what_cargo_builds_in_a_workspace_around_the_project_is_undone() {
        let project = with_minor("#include \"minor.h\"");
        // It does not tell cargo that it runs Python.
        let build_script = r##"fn main() {
            let mut python = std::process::Command::new("python");
            let code = "import sys; print('#define MINOR', sys.version_info[1])";
            let header = python.args(["-c", code]).output().unwrap().stdout;
            std::fs::write("../target/debug/minor.h", header).unwrap();
            println!("cargo:rerun-if-changed=build.rs");
        }"##;
        project
            .write("../Cargo.toml", "workspace.members = ['engine']")
            .write("../engine/Cargo.toml", "package.name = 'engine'\nlib.crate-type = ['cdylib']")
            .write("../engine/build.rs", build_script)
            .write("../engine/src/lib.rs", "")
            .write("../target/debug/mine", "kept")
            .append("whlfactory.yaml", "stage: [{from: '../target/debug/m*', to: sample/}]")
            .write("../make.sh", "cd \"${0%/*}\"; cargo build; cp target/debug/minor.h \"$OLDPWD\"");
        project.cmake(
            "add_custom_command(OUTPUT minor.h COMMAND sh -e ${CMAKE_SOURCE_DIR}/../make.sh VERBATIM)
            target_sources(_native PRIVATE minor.h)
            target_link_directories(_native PRIVATE ../target/debug)
            target_link_libraries(_native PRIVATE -Wl,--no-as-needed engine)
            set_property(TARGET _native APPEND PROPERTY INSTALL_RPATH ${CMAKE_SOURCE_DIR}/../target/debug)",
        );
        let run = project.build(&format!("{TWO} --lanes 2")).says("one cell at a time");
        has_each_its_own_minor(&run);
        assert!(names_in(&run, 1).contains("sample.libs/libengine"));
        assert_eq!(member(&run.wheels()[1], "minor.h"), "#define MINOR 12\n");
        assert_eq!(project.read("../target/debug/mine"), "kept");
        assert!(!project.root.join("../target/debug/minor.h").exists());
    }

    #[test]
    fn only_what_a_build_writes_to_the_users_own_target_folder_is_undone() {
        let project = with_lasting_header("folder=target; echo $1 >>target/debug/built-for");
        // CI services keep it on a disk of its own.
        let disk = if project.root.starts_with("/dev/shm") { "/var/tmp" } else { "/dev/shm" };
        let other_disk = tempfile::tempdir_in(disk).unwrap();
        std::os::unix::fs::symlink(other_disk.path(), project.root.join("part/target")).unwrap();
        for name in ["CACHEDIR.TAG", "debug/built-for", "debug/program"] {
            project.write(&format!("part/target/{name}"), "");
        }
        project
            .cmake("install(FILES part/target/debug/built-for part/target/debug/program DESTINATION sample)");
        let run = project.build(TWO);
        has_each_its_own_minor(&run);
        assert_eq!(member(&run.wheels()[1], "built-for"), "12\n");
        assert!(project.root.join("part/target/debug/program").exists());
    }

    #[test]
    fn an_external_project_under_make_follows_the_interpreter_and_compiles_the_rest_once() {
        at_each_width(|| {
            let mut project = with_minor("int minor(void);\n#define MINOR minor()");
            let compiler = Compiler::new(&mut project, "");
            project
                .write("dep/plain.c", "int plain;")
                .write("dep/minor.c", "int minor(void) { return MINOR; }");
            project.write(
                "dep/configure",
                "minor=$(python -c 'import sys; print(sys.version_info[1])')
            cp \"$1\"/*.c .
            printf 'CFLAGS = -fPIC -DMINOR=%s\\nall: plain.o minor.o\\n' $minor >Makefile",
            );
            project.cmake(
            "include(ExternalProject)
            ExternalProject_Add(dep SOURCE_DIR ${CMAKE_SOURCE_DIR}/dep BINARY_DIR dep INSTALL_COMMAND \"\"
              CONFIGURE_COMMAND sh <SOURCE_DIR>/configure <SOURCE_DIR> BUILD_COMMAND make BUILD_BYPRODUCTS dep/minor.o)
            add_dependencies(_native dep)
            target_link_libraries(_native PRIVATE ${CMAKE_BINARY_DIR}/dep/minor.o)",
        );
            let run = project.build(TWO).says("would recompile 1 file").says("-DMINOR=11 became -DMINOR=12");
            has_each_its_own_minor(&run);
            assert_eq!(compiler.compiled(), "first.c minor.c minor.c module.c module.c plain.c second.c");
            assert_eq!(run.column("compiled"), [5, 2]);
        });
    }

    #[test]
    fn a_compiled_generator_that_starts_python_by_itself_runs_again() {
        let project = with_minor("#include \"minor.h\"");
        project.write(
        "core/tool/main.c",
        r##"#include <stdlib.h>
int main(void) { return system("python -c 'import sys; print(\"#define MINOR\", sys.version_info[1])'") != 0; }"##,
    );
        project.cmake(
            "add_executable(tool core/tool/main.c)
        add_custom_command(OUTPUT minor.h COMMAND tool >minor.h DEPENDS tool)
        target_sources(_native PRIVATE minor.h)",
        );
        let run = project.build(TWO).has_no_warning();
        has_each_its_own_minor(&run);
        assert_eq!(run.column("compiled"), [4, 1]);
    }

    #[test]
    fn cells_that_share_a_fixed_name_in_the_systems_temporary_folder_take_turns() {
        let project = with_minor("#include \"minor.h\"");
        let fixed = tempfile::Builder::new().prefix("fixed").tempfile_in("/tmp").unwrap();
        project.cmake(&format!(
            "file(WRITE {fixed} \"#define MINOR ${{Python_VERSION_MINOR}}\")
        add_custom_command(OUTPUT minor.h COMMAND cp {fixed} minor.h)
        target_sources(_native PRIVATE minor.h)",
            fixed = fixed.path().display()
        ));
        has_each_its_own_minor(&project.build(&format!("{TWO} --lanes 2")).says("one cell at a time"));
    }

    #[test]
    fn changes_that_the_user_makes_while_cmake_runs_are_put_back() {
        let project = Project::lean("guard: {core: [core/**]}");
        project.write("old.txt", "").write(
        "../user.sh",
        "mkdir ../has-edited || exit 0; sed -i s/40/41/ core/core.h; echo mine >src/sample/new.txt; rm old.txt",
    );
        project.cmake("execute_process(COMMAND sh ../user.sh WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})");
        let run = project.build(TWO).has_no_warning().says("building again");
        assert_eq!(evaluate(&run.wheels()[1], "3.12", "import sample; print(sample.answer)"), "43");
        assert_eq!(project.read("src/sample/new.txt"), "mine\n");
        assert!(project.read("core/core.h").contains("41") && !project.root.join("old.txt").exists());
        assert_eq!(project.build(&format!("{TWO} --resume")).column("status")[0], "built");
    }

    #[test]
    fn what_a_build_leaves_in_the_tree_or_the_project_stays_out_of_the_next_wheel() {
        at_each_width(|| {
            let project = with_minor("#include \"minor.h\"");
            project.write("src/sample/patched.py", "# Plain\n").write("src/sample/newer.py", "").cmake(
                "set(package ${CMAKE_SOURCE_DIR}/src/sample)
            if(Python_VERSION_MINOR LESS 12)
              file(WRITE ${CMAKE_BINARY_DIR}/extra/in_tree.py \"\")
              file(WRITE ${package}/older/in_project.py \"\")
              file(APPEND ${package}/patched.py \"# Older\")
              file(REMOVE ${package}/newer.py)
            endif()
            if(NOT EXISTS ${CMAKE_SOURCE_DIR}/minor.h)
              file(WRITE ${CMAKE_SOURCE_DIR}/minor.h \"#define MINOR ${Python_VERSION_MINOR}\")
            endif()
            install(DIRECTORY ${CMAKE_BINARY_DIR}/extra DESTINATION sample OPTIONAL)",
            );
            let run = project.build(TWO).has_no_warning();
            has_each_its_own_minor(&run);
            for (name, is_older) in [("in_tree.py", true), ("in_project.py", true), ("newer.py", false)] {
                assert_eq!(
                    [0, 1].map(|cell| names_in(&run, cell).contains(name)),
                    [is_older, !is_older],
                    "{name}"
                );
            }
            assert_eq!(
                [0, 1].map(|cell| member(&run.wheels()[cell], "patched.py")),
                ["# Plain\n# Older", "# Plain\n"]
            );
            assert_eq!(run.column("compiled"), [3, 1]);
            let undone =
                walkdir::WalkDir::new(project.root.join("build/whlfactory/_undone")).into_iter().flatten();
            assert!(undone.into_iter().any(|entry| entry.file_name() == "in_project.py"));
            for gone in ["minor.h", "src/sample/older", ".whlfactory-aside"] {
                assert!(!project.root.join(gone).exists(), "{gone}");
            }
        });
    }

    #[test]
    fn a_download_stays_only_while_it_is_pinned_and_unwritten() {
        let mut project = Project::lean("");
        let git = project.home.path().join("bin/git");
        let real_git = which::which("git").unwrap();
        let noting = "case \" $* \" in *' clone '*) echo >>\"${0%/*}/clones\";; esac";
        script(&git, &format!("{noting}\nexec '{}' \"$@\"", real_git.display()));
        project.prefer(git.parent().unwrap()).write("../dep/extra.h", "#define EXTRA 1");
        let start =
            "cd ../dep; git init -q; git add .; git -c user.name=a -c user.email=a commit -qm a; git tag v1";
        let commit = project.shell(&format!("{start}; git rev-parse HEAD")).output().unwrap().stdout;
        let commit = String::from_utf8(commit).unwrap();
        project.replace("core/second.c", "#ifndef", "#include \"extra.h\"\n#ifndef").cmake(
            "include(FetchContent)
            FetchContent_Declare(dep GIT_REPOSITORY ${CMAKE_SOURCE_DIR}/../dep GIT_TAG ${TAG})
            FetchContent_MakeAvailable(dep)
            target_include_directories(core PRIVATE ${dep_SOURCE_DIR})
            if(PATCH)
              file(APPEND ${dep_SOURCE_DIR}/extra.h +1)
            endif()",
        );
        let clones = |arguments: &str| {
            project.write("../bin/clones", "");
            let run = project.build(&format!("--no-test {arguments}")).has_no_warning();
            let answer =
                evaluate(run.wheels().last().unwrap(), "3.12", "import sample; print(sample.answer)");
            (project.read("../bin/clones").len(), answer)
        };
        assert_eq!(clones("--python 3.11,3.12 -D TAG=v1"), (1, "43".to_owned()));
        assert_eq!(clones("--python 3.12 -D TAG=v1 --resume -o again"), (1, "43".to_owned()));
        assert_eq!(clones(&format!("--python 3.12 -D TAG={commit}")), (1, "43".to_owned()));
        let patching = format!("--python 3.11,3.12 -D TAG={commit} -D PATCH=ON --resume");
        assert_eq!(clones(&patching), (1, "44".to_owned()));
    }

    #[test]
    fn a_resumed_run_sees_headers_that_ninja_does_not() {
        let project = Project::lean("");
        let resume = |project: &Project| {
            let run = project.build("--python 3.11 --no-test --resume");
            evaluate(&run.wheels()[0], "3.11", "import sample; print(sample.answer)")
        };
        // Ninja takes `linked/../number.h` for the project's own.
        project.write("../far/inner/climb.h", "#include \"../number.h\"").write("number.h", "");
        project.write("../far/number.h", "#define NUMBER 1").write("../late/ops.def", "#define OPS 10");
        project.write("../system/hidden.h", "#define HIDDEN 100").write("../early/.keep", "");
        std::os::unix::fs::symlink("../far/inner", project.root.join("linked")).unwrap();
        let lines = "#include \"linked/climb.h\"\n#include <ops.def>\n#define EXTRA NUMBER + OPS\n#ifndef";
        project.replace("core/second.c", "#ifndef", lines);
        project.replace(
            "core/first.c",
            "int first(void) { return BASE",
            "#include <hidden.h>\nint first(void) { return HIDDEN",
        );
        project.cmake(
            "target_include_directories(core PRIVATE . ../early ../late)
            target_include_directories(core SYSTEM PRIVATE ../system)
            set_source_files_properties(core/first.c PROPERTIES COMPILE_OPTIONS -MMD)",
        );
        assert_eq!(resume(&project), "113");
        project
            .write("../far/number.h", "#define NUMBER 2")
            .write("../system/hidden.h", "#define HIDDEN 200");
        assert_eq!(resume(project.write("README.md", "1")), "214");
        assert_eq!(
            resume(project.write("../early/ops.def", "#define OPS 20").write("README.md", "2")),
            "224"
        );
    }
}

mod needs_cuda {
    use super::*;

    #[test]
    fn kernels_that_findcuda_compiles_by_custom_commands_compile_once() {
        let mut project = Project::lean("flavours: {cuda: {gpu: {toolkit: cuda, archs: [80]}}}");
        project
            .set("CUDA_HOME", crate::harness::tool("cu12"))
            .write("kernel.cu", "__global__ void kernel() {}");
        project.replace("CMakeLists.txt", "3.18...4.0", "3.18").replace(
            "CMakeLists.txt",
            "LANGUAGES C",
            "LANGUAGES C CXX",
        );
        project.cmake(
            "set(CUDA_TOOLKIT_INCLUDE $ENV{CUDA_HOME}/targets/x86_64-linux/include)
            set(CUDA_USE_STATIC_CUDA_RUNTIME OFF)
            find_package(CUDA REQUIRED)
            cuda_add_library(kernel SHARED kernel.cu)",
        );
        assert_eq!(project.build(TWO).has_no_warning().column("compiled"), [4, 1]);
    }
}
