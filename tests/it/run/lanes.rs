//! Cells that build side by side give the wheels that they would give in turn.

use crate::backend::pep517::scripted;
use crate::harness::{CHECKED, Compiler, Project, Run, evaluate, member, named_pipe};

const SIDE_BY_SIDE: &str = "--python 3.11,3.12 --lanes 2 -j 4 --no-test";
const IN_TURN: &str = "--python 3.11,3.12 --lanes 1 -j 1 --no-test";
const ONCE_EACH: &str = "first.c module.c module.c second.c";

/// While there is a file `meet`, the first binding's compile waits for the second to start.
const MEETING: &str = r#"if [ $file = module.c ] && [ -e "$here/meet" ]; then
  if mkdir "$here/first"; then timeout 100 head -n 1 "$here/pipe" || exit; else echo >"$here/pipe"; fi
fi"#;

#[track_caller]
fn has_the_bytes_of_one_lane(project: &Project, run: &Run) {
    assert_eq!(run.column("sha256"), project.build(IN_TURN).column("sha256"));
}

fn builds_side_by_side(mut project: Project, more: &str) {
    let compiler = Compiler::new(&mut project, MEETING);
    let _pipe = named_pipe(&compiler.folder.join("pipe"));
    fs_err::write(compiler.folder.join("meet"), "").unwrap();
    let run = project.build(&format!("--python 3.11,3.12 -j 2 {more}")).has_no_warning();
    assert_eq!((&*compiler.compiled(), run.column("compiled")), (ONCE_EACH, vec![3.into(), 1.into()]));
    assert!(!run.stderr.contains("side lane"), "{}", run.stderr);
    assert!(project.read("build/whlfactory/timings.html").contains("<b>lane 2</b>"));
    assert!(!project.root.join("build/whlfactory/_lane2-default").exists());

    fs_err::remove_file(compiler.folder.join("meet")).unwrap();
    let mut in_turn = project.build(&format!("--python 3.12,3.11 -j 1 --no-test {more}")).column("sha256");
    in_turn.reverse();
    assert_eq!(run.column("sha256"), in_turn);
}

#[test]
fn bad_values_are_refused() {
    for (flag, cure) in
        [("--lanes 0", "--lanes"), ("--memory 16", "with its unit"), ("--memory lots", "16GB")]
    {
        Project::lean("").run(flag).exits(2).says(cure);
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn a_wheel_that_turns_out_to_be_for_all_is_the_only_one() {
        let project = scripted("write('out/sample/__init__.py', MINOR); tag = 'py3-none-any'");
        let run = project.build("--python 3.10,3.11,3.12 --lanes 3");
        assert_eq!((run.names(), project.dist().len()), (vec!["sample-1.0-py3-none".to_owned()], 1));
        assert_eq!(
            (&*member(&run.wheels()[0], "__init__.py"), &run.column("tested_on")[0][2]),
            ("10", &"3.12".into())
        );
    }

    #[test]
    fn cmake_cells_overlap_and_debug_builds_have_the_same_bytes() {
        let project = Project::lean(CHECKED);
        project.append("core/first.c", "#include \"made.h\"").cmake(
            "file(WRITE ${CMAKE_BINARY_DIR}/made.h \"const char *place = __FILE__;\")
        target_include_directories(core PRIVATE ${CMAKE_BINARY_DIR})
        target_compile_options(_native PRIVATE -g3)",
        );
        builds_side_by_side(project, "--mode debug");
    }

    #[test]
    fn lanes_open_once_a_project_that_speaks_of_abi3_has_given_a_plain_wheel() {
        let project = scripted("module()");
        project.append("pyproject.toml", "# Not abi3 yet.");
        project.build("--python 3.10,3.11,3.12 --lanes 2 --no-test");
        assert!(project.read("build/whlfactory/timings.html").contains("<b>lane 2</b>"));
    }

    #[test]
    fn listed_sources_overlap() {
        let targets = "[{module: sample._native, sources: [binding/module.c, 'core/*.c'], include: [core]}]";
        let project = Project::lean(&format!("{CHECKED}build: {{backend: sources, targets: {targets}}}"));
        builds_side_by_side(project, "--mode relwithdebinfo");
    }

    #[test]
    fn the_projects_own_backend_overlaps() {
        builds_side_by_side(scripted("module()"), "");
    }

    #[test]
    fn tests_overlap_unless_the_recipe_forbids_it() {
        let project = scripted("module()");
        let _pipe = named_pipe(&project.home.path().join("pipe"));
        let meeting = "if mkdir first; then timeout 100 head -n 1 pipe; else echo >pipe; fi";
        project.write("test.sh", &format!("cd \"${{0%/*}}/..\" && {meeting}"));
        project.write("whlfactory.yaml", "test: {command: 'sh ${source}/test.sh'}");
        assert_eq!(project.build("--python 3.11,3.12 -j 2").column("test"), ["passed"; 2]);

        // In its turn, a test finds all earlier wheels delivered.
        project.write("test.sh", "python -V | grep 3.11 || ls \"${0%/*}\"/serial/*cp311*");
        project.replace("whlfactory.yaml", "{command", "{serial: true, command");
        assert_eq!(project.build("--python 3.11,3.12 -j 2 -o serial").column("test"), ["passed"; 2]);
    }

    #[test]
    fn a_binary_may_hold_its_lanes_path_unless_it_ships() {
        let steps = r#"module()
write('check.c', 'int main(void) { return sizeof PLACE < 2; }')
sh('${CC:-cc} -DPLACE="\\"$PWD\\"" -c check.c && ${CC:-cc} check.o -o check')"#;
        let project = scripted(steps);
        let run = project.build(SIDE_BY_SIDE).has_no_warning();
        assert!(!run.stderr.contains("side lane"), "{}", run.stderr);
        has_the_bytes_of_one_lane(&project, &run);

        let run = project.append("steps.py", "sh('strip check -o out/sample/check')").build(SIDE_BY_SIDE);
        has_the_bytes_of_one_lane(&project, &run.says("check holds the path of its tree"));

        let library = steps.replace("check.o -o check", "-shared check.o -o libcheck.so");
        let run = project.write("steps.py", &library).build(SIDE_BY_SIDE);
        assert!(!run.stderr.contains("side lane"), "{}", run.stderr);
        project.append("steps.py", "module(more='-Wl,--no-as-needed -L. -lcheck')");
        project.build(SIDE_BY_SIDE).says("libcheck.so holds the path of its tree");

        // No link names the object, so nothing tells where it has gone.
        project.write("steps.py", &steps.replace("${CC:-cc} check.o -o check", "ar rc a.a check.o"));
        project.build(SIDE_BY_SIDE).says("check.o holds the path of its tree");
    }

    #[test]
    fn a_failure_stops_the_later_cells_and_their_output_comes_in_order() {
        let project = Project::lean("");
        project.append("binding/module.c", "#if PY_MINOR_VERSION == 11\n#error not this one\n#endif");
        let three = "--python 3.10,3.11,3.12 --lanes 3 --no-test";
        let run = project.run(three).exits(1).says("not this one").says("default/logs/3.11.log");
        assert_eq!(
            (run.column("status"), project.dist().len()),
            (vec!["built".into(), "failed".into(), "not-built".into()], 1)
        );

        let run = project.run(&format!("{three} --keep-going --verbose")).exits(1);
        assert_eq!(run.column("status"), ["built", "failed", "built"]);
        let mentions = regex::regex!(r"environments/3\.(\d+)|cpython-3(\d+)").captures_iter(&run.stderr);
        let minors = Vec::from_iter(mentions.map(|found| found.extract::<1>().1[0]));
        assert!(minors.is_sorted() && minors.contains(&"12"), "{}", run.stderr);
    }

    #[test]
    fn a_core_that_keeps_the_jobs_busy_is_not_preprocessed_again_in_a_side_lane() {
        let project = Project::lean("");
        for number in 0..64 {
            project.write(&format!("core/more{number}.c"), &format!("int more{number};"));
        }
        let run = project.build("--python 3.11,3.12 -j 2 --no-test").has_no_warning();
        assert_eq!(run.column("compiled"), [67, 1]);
        assert!(!run.stderr.contains("side lane"), "{}", run.stderr);
        let log = |cell: usize| project.read(run.column("log")[cell].as_str().unwrap());
        assert!(log(0).contains("more0.c") && !log(1).contains("more0.c"), "{}", log(1));
    }

    #[test]
    fn a_build_that_writes_outside_its_tree_takes_turns() {
        for folder in ["core", "../beside", "target"] {
            let project = Project::lean("");
            project.write("target/CACHEDIR.TAG", "").replace("binding/module.c", "PY_MINOR_VERSION", "MINOR");
            project.replace(
                "binding/module.c",
                "#include \"core.h\"",
                "#include \"core.h\"\n#include \"minor.h\"",
            );
            project.cmake(&format!(
                "file(WRITE ${{CMAKE_SOURCE_DIR}}/{folder}/minor.h \"#define MINOR ${{Python_VERSION_MINOR}}\")
                target_include_directories(_native PRIVATE {folder})"
            ));
            let run = project.build(SIDE_BY_SIDE).says("one cell at a time");
            for (wheel, minor) in run.wheels().iter().zip(["11", "12"]) {
                assert_eq!(
                    evaluate(wheel, &format!("3.{minor}"), "import sample; print(sample.minor)"),
                    minor
                );
            }
        }
    }

    #[test]
    fn so_does_one_that_declares_an_output_outside_the_project() {
        let project =
            Project::lean("flavours: {a: {build: {define: {WORD: a}}}, b: {build: {define: {WORD: b}}}}");
        project.cmake(
            "set(word ${CMAKE_SOURCE_DIR}/../word.txt)
            add_custom_command(OUTPUT ${word} COMMAND sh -c \"echo ${WORD} >\\\"$0\\\"\" ${word} VERBATIM)
            add_custom_target(word ALL DEPENDS ${word})
            install(FILES ${word} DESTINATION sample)",
        );
        let run = project.build("--python 3.11 --lanes 2 --no-test").says("one cell at a time");
        assert_eq!(
            Vec::from_iter(run.wheels().iter().map(|wheel| member(wheel, "word.txt"))),
            ["a\n", "b\n"]
        );
    }

    #[test]
    fn the_projects_own_path_maps_leave_no_lane_in_an_object() {
        for own in ["${CMAKE_SOURCE_DIR}=.", "${CMAKE_BINARY_DIR}=made"] {
            let project = Project::lean(CHECKED);
            project.replace(
                "CMakeLists.txt",
                "file(GLOB",
                &format!("add_compile_options(-ffile-prefix-map={own})\nfile(GLOB"),
            );
            let run = project.build(&format!("{SIDE_BY_SIDE} --mode debug"));
            assert!(!run.stderr.contains("side lane"), "{}", run.stderr);
            assert_eq!(
                run.column("sha256"),
                project.build(&format!("{IN_TURN} --mode debug")).column("sha256")
            );
        }
    }

    #[test]
    fn what_would_show_its_lane_is_built_in_the_flavours_own_tree() {
        for addition in [
            "target_compile_definitions(core PRIVATE PLACE=\"${CMAKE_BINARY_DIR}\")",
            "file(WRITE ${CMAKE_BINARY_DIR}/place.txt ${CMAKE_BINARY_DIR})\ninstall(FILES ${CMAKE_BINARY_DIR}/place.txt DESTINATION sample)",
            "set_target_properties(_native PROPERTIES BUILD_RPATH ${CMAKE_INSTALL_PREFIX})",
        ] {
            let mut project = Project::lean(CHECKED);
            let compiler = Compiler::new(&mut project, "");
            project
                .append("core/first.c", "#ifdef PLACE\nconst char *place = PLACE;\n#endif")
                .cmake(addition);
            let run = project.build(SIDE_BY_SIDE).says("holds the path of its tree");
            assert_eq!(compiler.compiled(), ONCE_EACH, "{addition}");
            has_the_bytes_of_one_lane(&project, &run);
        }
    }

    #[test]
    fn a_core_that_lanes_cannot_share_still_compiles_once() {
        for addition in [
            "target_compile_options(core PRIVATE -g3)",
            "set_target_properties(core PROPERTIES C_COMPILER_LAUNCHER env)",
        ] {
            let mut project = Project::lean(CHECKED);
            let compiler = Compiler::new(&mut project, "");
            let run = project.cmake(addition).build(SIDE_BY_SIDE).has_no_warning().says("lanes cannot share");
            assert_eq!(
                (&*compiler.compiled(), run.column("compiled")),
                (ONCE_EACH, vec![3.into(), 1.into()])
            );
        }
    }

    #[test]
    fn the_guard_blames_the_later_cell_whichever_comes_first() {
        let project = Project::lean("");
        project.cmake("target_compile_definitions(core PRIVATE EXTRA=${Python_VERSION_MINOR})");
        let run =
            project.build(SIDE_BY_SIDE).says("warning: switching to Python 3.12 would recompile 1 file");
        assert_eq!(run.says("core/second.c").says("-DEXTRA=11 became -DEXTRA=12").column("compiled"), [3, 2]);
        let run = project.write("whlfactory.yaml", CHECKED).run(SIDE_BY_SIDE).exits(3).says("core/second.c");
        assert_eq!(run.column("status"), ["built", "failed"]);
    }

    #[test]
    fn what_prepare_has_put_in_the_tree_is_there_for_every_cell() {
        let project = Project::lean("prepare: [\"mkdir -p '${build}'\", \"cp extra.h '${build}'\"]");
        project
            .write("extra.h", "#define EXTRA 1")
            .cmake("target_include_directories(core PRIVATE ${CMAKE_BINARY_DIR})");
        let lookup = "#if __has_include(<extra.h>)\n#include <extra.h>\n#endif\n#ifndef";
        let run = project.replace("core/second.c", "#ifndef", lookup).build(SIDE_BY_SIDE);
        assert_eq!(evaluate(&run.wheels()[1], "3.12", "import sample; print(sample.answer)"), "43");
    }

    #[test]
    fn link_time_optimisation_gives_the_same_bytes_with_any_number_of_workers() {
        let project = Project::lean(CHECKED);
        project.cmake(
            "foreach(target core _native)\ntarget_compile_options(${target} PRIVATE -g -flto=auto)
            target_link_options(${target} PRIVATE -g -flto=auto -flto-partition=max)\nendforeach()
            set(CMAKE_STRIP \"\")",
        );
        let run = project.build(SIDE_BY_SIDE);
        assert!(!run.stderr.contains("side lane"), "{}", run.stderr);
        has_the_bytes_of_one_lane(&project, &run);
    }
}
