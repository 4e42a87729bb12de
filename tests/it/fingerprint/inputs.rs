//! Inputs that Ninja does not know, and changes that must cost no compile.

use super::{RESUME, answer, resume};
use crate::harness::{Project, member, script};

#[test]
fn a_file_that_the_assembler_includes_counts_however_it_is_spelled() {
    let code = r#"#define TEXT(name) #name
#define EMBED(name) __asm__(".section .rodata\nblob: .inc" "bin \"" FOLDER "/" TEXT(name) ".md\"\n.text");
EMBED(digit)
extern const char blob[] __attribute__((visibility("hidden")));
int second(void) { return 2 + blob[0] - '0'; }"#;
    let project = Project::lean("");
    project.write("core/second.c", code).write("docs/digit.md", "1");
    project.cmake("target_compile_definitions(core PRIVATE FOLDER=\"${CMAKE_SOURCE_DIR}/docs\")");
    assert_eq!(resume(&project), (43, 3));
    assert_eq!(resume(project.write("docs/digit.md", "2").write("README.md", "")), (44, 1));
}

#[test]
fn an_included_file_that_follows_the_interpreter_is_never_the_last_ones() {
    let code = r#"__asm__(".section .rodata\nblob: .incbin \"minor.bin\"\n.text");
extern const char blob[] __attribute__((visibility("hidden")));
int second(void) { return blob[1] - '0'; }"#;
    let project = Project::lean(
        "test: {command: 'python -c \"import sample; assert sample.answer - 30 == sample.minor\"'}",
    );
    project
        .write("core/second.c", code)
        .cmake("file(WRITE ${CMAKE_BINARY_DIR}/minor.bin ${Python_VERSION_MINOR})");
    project.build("--python 3.11,3.12").says("a file that they include changed").says("minor.bin");
}

mod needs_time {
    use super::*;

    #[test]
    fn documents_tests_rules_and_variables_cost_no_compile_and_a_header_only_its_readers() {
        let mut project = Project::lean("prepare: [cp first.txt core/first.c]");
        project.write("first.txt", &project.read("core/first.c")).write("core/extra.h", "#define EXTRA 1");
        project
            .replace("core/second.c", "#ifndef", "#include \"extra.h\"\n#ifndef")
            .write("README.md", "See core.h");
        assert_eq!(resume(&project), (43, 3));
        project
            .write("README.md", "More")
            .write("tests/test_it.py", "")
            .write("tests/it.c", "")
            .write("data.json", "");
        project.set("UNRELATED", "1").cmake("# A comment");
        assert_eq!(resume(&project), (43, 0));
        assert_eq!(resume(project.write("core/extra.h", "#define EXTRA 2")), (44, 1));
        project.set("OLDPWD", "/elsewhere").set("TERM", "dumb");
        assert!(!project.build(RESUME).says("up to date").stderr.contains("preparing"));
    }

    #[test]
    fn response_files_count_at_any_depth_and_in_any_place() {
        let project = Project::lean("");
        project
            .write("flags.txt", &format!("'@{}/../inner.txt'", project.root.display()))
            .write("../inner.txt", "-DEXTRA=1");
        project.cmake("set_source_files_properties(core/second.c PROPERTIES COMPILE_OPTIONS @${CMAKE_SOURCE_DIR}/flags.txt)");
        assert_eq!(resume(&project), (43, 3));
        assert_eq!(resume(project.write("../inner.txt", "-DEXTRA=2")), (44, 1));
        assert_eq!(resume(project.write("flags.txt", "-DEXTRA=3")), (45, 1));
        fs_err::remove_file(project.root.join("flags.txt")).unwrap();
        project.run(RESUME).exits(1).says("flags.txt");
    }

    #[test]
    fn a_wrapper_may_read_any_file_or_variable() {
        let mut project = Project::lean("");
        let wrapper = project.home.path().join("wrapper");
        script(&wrapper, "exec \"$@\" -DEXTRA=$(($(cat ../../../../docs/*.md) + ${MORE:-0}))");
        project.set("CMAKE_C_COMPILER_LAUNCHER", &wrapper).write("docs/number.md", "1");
        assert_eq!(resume(&project), (43, 3));
        assert_eq!(resume(project.write("docs/number.md", "2")), (44, 3));
        assert_eq!(resume(project.set("MORE", "1")), (45, 3));
    }

    #[test]
    fn every_variable_counts_and_the_run_says_what_changed() {
        let mut project = Project::lean("prepare: [python make.py]");
        project.write(
        "make.py",
        "import os\nopen('src/sample/n.txt', 'w').write(str(sum(n.startswith('FAST') for n in os.environ)))",
    );
        project.cmake("set(name SLOW)\ntarget_compile_definitions(core PRIVATE EXTRA=0$ENV{${name}})");
        assert_eq!(project.build(RESUME).column("reason"), ["it has no finished wheel"]);
        let run = project
            .set("FAST_TOO", "")
            .set("SLOW", "1")
            .build(RESUME)
            .says("3.11: to be built, because src/sample/n.txt changed");
        assert_eq!((member(&run.wheels()[0], "n.txt").as_str(), answer(&run)), ("1", 43));
        assert_eq!(project.prefer("/nonexistent".as_ref()).build(RESUME).column("reason"), ["PATH changed"]);
        assert_eq!(
            project.append("core/first.c", "").build(RESUME).column("reason"),
            ["core/first.c changed"]
        );
        assert_eq!(project.build(RESUME).column("reason"), [serde_json::Value::Null]);
    }

    #[test]
    fn a_header_that_comes_or_goes_counts_for_those_that_looked_for_it() {
        let project = Project::lean("");
        let lookup =
            "#if __has_include(<sub/maybe.h>)\n#define EXTRA 9\n#else\n#include \"n.h\"\n#endif\n#ifndef";
        project.replace("core/second.c", "#ifndef", lookup).write("far/n.h", "#define EXTRA 1");
        project.cmake("target_include_directories(core PRIVATE ${CMAKE_BINARY_DIR} ../near far)");
        assert_eq!(resume(&project), (43, 3));
        assert_eq!(
            resume(project.write("../near/n.h", "#define EXTRA 2").write("unsearched/core.h", "")),
            (44, 1)
        );
        assert_eq!(resume(project.cmake("file(WRITE ${CMAKE_BINARY_DIR}/n.h \"#define EXTRA 3\")")), (45, 1));
        assert_eq!(resume(project.write("far/sub/maybe.h", "")), (51, 1));
        fs_err::remove_file(project.root.join("far/sub/maybe.h")).unwrap();
        assert_eq!(resume(project.write("core/n.h", "#define EXTRA 4")), (46, 1));
    }
}
