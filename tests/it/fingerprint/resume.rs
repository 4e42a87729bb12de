//! `--resume` and `--keep-going`.

use crate::harness::{Project, at_each_width, evaluate, python, script, write};

const RESUME: &str = "--python 3.11,3.12 --resume";

mod needs_conda {
    use super::*;

    #[test]
    fn another_installation_of_the_same_version_is_another_cell() {
        let project = Project::guarded();
        let copy = project.home.path().join("python");
        let original = python("3.14");
        crate::harness::Process::new("cp").arg("-a").arg(&original.prefix).arg(&copy).output().unwrap();
        let resume = |executable: &std::path::Path| {
            project.build(&format!("--resume --python '{}'", executable.display()))
        };
        resume(&original.executable);
        assert_eq!(resume(&copy.join("bin/python3.14")).column("status"), ["built"]);
        let header = copy.join("include/python3.14/patchlevel.h");
        write(&header, &(fs_err::read_to_string(&header).unwrap() + "extern int patched;\n"));
        assert_eq!(resume(&copy.join("bin/python3.14")).column("compiled"), [1]);
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn with_nothing_to_do_every_cell_is_skipped() {
        let project = Project::guarded();
        let first = project.build(RESUME);
        project.write("core/first.c", &project.read("core/first.c"));
        let second = project.build(RESUME).says("up to date");
        assert_eq!(second.column("status"), ["skipped", "skipped"]);
        assert_eq!((second.wheels(), second.column("sha256")), (first.wheels(), first.column("sha256")));

        fs_err::write(&first.wheels()[0], "damaged").unwrap();
        let mended = project.build(RESUME);
        assert_eq!(
            (mended.column("status"), mended.column("sha256")),
            (vec!["built".into(), "skipped".into()], first.column("sha256"))
        );
    }

    #[test]
    fn an_edited_core_file_compiles_once_and_the_guard_says_nothing() {
        at_each_width(|| {
            let project = Project::guarded();
            project.build(RESUME);
            let run = project.replace("core/second.c", "2 +", "3 +").build(RESUME).has_no_warning();
            assert_eq!(run.column("compiled"), [1, 0]);
            assert_eq!(
                project
                    .build(&format!("{RESUME} -D CMAKE_C_FLAGS=-DEXTRA=1"))
                    .has_no_warning()
                    .column("compiled"),
                [1, 0]
            );
            assert_eq!(
                project
                    .cmake("target_compile_options(core PRIVATE -O1)")
                    .build(RESUME)
                    .has_no_warning()
                    .column("compiled"),
                [2, 0]
            );
        });
    }

    #[test]
    fn a_failed_run_goes_on_where_it_failed() {
        at_each_width(|| {
            let mut project = Project::guarded();
            let obstacle = project.home.path().join("obstacle");
            write(&obstacle, "");
            project.set("OBSTACLE", &obstacle);
            project.cmake(
        "if(Python_VERSION_MINOR EQUAL 11 AND EXISTS $ENV{OBSTACLE})\nmessage(FATAL_ERROR blocked)\nendif()",
    );
            let three = "--python 3.10,3.11,3.12";
            assert_eq!(project.run(three).exits(1).column("status"), ["built", "failed", "not-built"]);
            assert_eq!(
                project.run(&format!("{three} --resume --keep-going")).exits(1).column("status"),
                ["skipped", "failed", "built"]
            );
            fs_err::remove_file(obstacle).unwrap();
            assert_eq!(project.build(&format!("{three} --resume")).column("compiled"), [0, 1, 0]);
        });
    }

    #[test]
    fn a_compiler_that_changes_behind_its_wrapper_rebuilds_everything() {
        let mut project = Project::guarded();
        let (wrapper, real) = (project.home.path().join("bin/mycc"), project.home.path().join("bin/real"));
        let release = |extra: u32| {
            script(
                &real,
                &format!("test \"$1\" = --version && echo release {extra}\nexec cc -DEXTRA={extra} \"$@\""),
            )
        };
        release(1);
        script(&wrapper, &format!("exec '{}' \"$@\"", real.display()));
        project.prefer(wrapper.parent().unwrap()).set("CC", "mycc").build("--python 3.11");
        release(2);
        let run = project.build("--python 3.11 --resume").says("the toolchain has changed");
        assert_eq!(evaluate(&run.wheels()[0], "3.11", "import sample; print(sample.answer)"), "44");
    }

    #[test]
    fn a_tree_of_another_version_or_with_damaged_state_is_still_right() {
        let project = Project::guarded();
        let first = project.build(RESUME);
        for (state, compiled) in [("cmake", None), ("toolchain", Some(3))] {
            project.write(
                &format!("build/whlfactory/default/state/{state}.json"),
                "{\"from\": \"another release\"}",
            );
            let run = project.build(&format!("{RESUME} -o dist/{state}"));
            assert_eq!(run.column("sha256"), first.column("sha256"));
            assert!(compiled.is_none_or(|compiled| run.column("compiled")[0] == compiled));
        }
    }
}
