//! `--resume` and `--keep-going`.

use std::time::{Duration, SystemTime};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::harness::{CHECKED, Project, evaluate, python, script, write};

const RESUME: &str = "--python 3.11,3.12 --resume";

#[test]
fn with_nothing_to_do_every_cell_is_skipped() {
    let project = Project::sample(CHECKED);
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
    let project = Project::sample(CHECKED);
    project.build(RESUME);
    let run = project.replace("core/second.c", "2 +", "3 +").build(RESUME).has_no_warning();
    // Each also compiles the module for its own headers.
    assert_eq!(run.column("compiled"), [2, 1]);
    assert_eq!(
        project.build(&format!("{RESUME} -D CMAKE_C_FLAGS=-DEXTRA=1")).has_no_warning().column("compiled"),
        [3, 1]
    );
    assert_eq!(
        project
            .cmake("target_compile_options(core PRIVATE -O1)")
            .build(RESUME)
            .has_no_warning()
            .column("compiled"),
        [3, 1]
    );
}

#[test]
fn a_failed_run_goes_on_where_it_failed() {
    let mut project = Project::sample(CHECKED);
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
}

#[test]
fn a_compiler_that_changes_behind_its_wrapper_rebuilds_everything() {
    let mut project = Project::sample(CHECKED);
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
    let project = Project::sample(CHECKED);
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

const EDITS: usize = 12;

/// Makes one of the changes that users make. `number` is new each time.
fn edit(project: &mut Project, kind: usize, number: u32) {
    let outside = project.home.path().join("outside/outside.h");
    let backdate = |path: &std::path::Path| {
        fs_err::File::open(path)
            .unwrap()
            .set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30))
            .unwrap()
    };
    match kind {
        0 => _ = project.append("core/first.c", &format!("int edit{number} = {number};")),
        1 => {
            // The same size and an older time, as `cp -p` or an unpacked archive leaves it.
            project.write(
                "core/core.h",
                &format!("#define BASE {number:06}u\nint first(void);\nint second(void);\n"),
            );
            backdate(&project.root.join("core/core.h"));
        }
        2 => _ = project.write(&format!("core/new{number}.c"), &format!("int new{number} = 1;")),
        3 => _ = project.append("binding/module.c", &format!("int bound{number} = 1;")),
        4 => _ = project.write(&format!("src/sample/added{}.py", number % 2), &format!("number = {number}")),
        5 => {
            _ = project
                .write("whlfactory.yaml", &format!("{CHECKED}build: {{define: {{FROM_RECIPE: {number}}}}}"))
        }
        6 => _ = project.set("CFLAGS", format!("-DEXTRA={number}")),
        7 => _ = project.set("READ_BY_CMAKE", number.to_string()),
        8 => _ = project.write("read_by_cmake.txt", &number.to_string()),
        9 => _ = project.write("imported.py", &format!("number = {number}")),
        10 => _ = project.set("CMAKE_ARGS", format!("-DFROM_VARIABLE={number}")),
        _ => {
            write(&outside, &format!("int outside = {number};"));
            backdate(&outside);
        }
    }
}

#[test]
fn after_random_edits_resumed_wheels_are_the_clean_ones() {
    let mut project = Project::sample(CHECKED);
    project.write("core/all.c", "#include <outside.h>\n#include \"made.h\"\nconst char *text = TEXT;\n");
    project.write("gen.py", "import imported\nopen('made.h', 'w').write('int made = %d;' % imported.number)");
    project.cmake(
        r#"file(READ read_by_cmake.txt text)
        set_source_files_properties(core/all.c PROPERTIES COMPILE_DEFINITIONS TEXT="${text}-$ENV{READ_BY_CMAKE}-${FROM_RECIPE}-${FROM_VARIABLE}")
        add_custom_command(OUTPUT made.h COMMAND python ${CMAKE_SOURCE_DIR}/gen.py VERBATIM)
        target_sources(core PRIVATE made.h)
        target_include_directories(core SYSTEM PRIVATE ${CMAKE_BINARY_DIR} ${CMAKE_SOURCE_DIR}/../outside)"#,
    );
    [1, 8, 9, 11].into_iter().for_each(|kind| edit(&mut project, kind, 0));
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let mut kinds: Vec<(u32, usize)> =
        (0..EDITS).chain(0..EDITS / 3).map(|kind| (random.next_u32(), kind)).collect();
    kinds.sort();
    let mut before = project.build(&format!("{RESUME} --no-test")).column("sha256");
    for (round, (chance, kind)) in kinds.into_iter().enumerate() {
        edit(&mut project, kind, round as u32 + 1);
        // The tree is left with one interpreter or the other.
        project.build(&format!("--python 3.1{} --resume --no-test", 1 + chance % 2)).has_no_warning();
        let resumed = project.build(&format!("{RESUME} --no-test")).has_no_warning().column("sha256");
        let checked = (chance / 2 % 2) as usize;
        let clean = project
            .build(&format!("--python 3.1{} --no-test --build-dir ../clean -o ../clean-dist", 1 + checked));
        assert_eq!(resumed[checked], clean.column("sha256")[0], "edit {kind} in round {round}");
        assert!(
            resumed[0] != before[0] && resumed[1] != before[1],
            "edit {kind} in round {round} changed nothing"
        );
        before = resumed;
    }
}

mod needs_conda {
    use super::*;

    #[test]
    fn another_installation_of_the_same_version_is_another_cell() {
        let project = Project::sample(CHECKED);
        let copy = project.home.path().join("python");
        let original = python("3.14");
        whlfactory::process::Process::new("cp").arg("-a").arg(&original.prefix).arg(&copy).output().unwrap();
        let resume = |executable: &std::path::Path| {
            project.build(&format!("--resume --python '{}'", executable.display()))
        };
        resume(&original.executable);
        assert_eq!(resume(&copy.join("bin/python3.14")).column("status"), ["built"]);
        let header = copy.join("include/python3.14/patchlevel.h");
        write(&header, &(fs_err::read_to_string(&header).unwrap() + "/* patched */\n"));
        assert_eq!(resume(&copy.join("bin/python3.14")).column("compiled"), [1]);
    }
}
