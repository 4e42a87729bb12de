//! Changes that are made while a build runs. The build's own commands make them, so that their moment is certain.

use super::{RESUME, resume};
use crate::harness::{Project, member, script};

/// Runs `before` and `after` around the first compile of `core/second.c`, in the project's folder.
fn around_a_compile(before: &str, after: &str) -> Project {
    let mut project = Project::lean("");
    let (launcher, root) = (project.home.path().join("launcher"), project.root.display().to_string());
    let once = r#"case "$*" in *second.c) mkdir "$0.ran" || exec "$@";; *) exec "$@";; esac"#;
    script(&launcher, &format!("{once}\n(cd '{root}'; {before})\n\"$@\" || exit\ncd '{root}'; {after}"));
    project.set("CMAKE_C_COMPILER_LAUNCHER", &launcher);
    project
}

#[test]
fn an_edit_that_is_undone_before_the_build_ends_is_not_kept() {
    let project = around_a_compile(
        "cp -p core/second.c ../kept; sed -i 's/2 +/5 +/' core/second.c",
        "cp -p ../kept core/second.c",
    );
    project.build(RESUME);
    assert_eq!(resume(&project).0, 42);
    assert_eq!(project.build(RESUME).column("status"), ["skipped"]);
}

#[test]
fn an_edit_that_is_undone_after_the_build_is_not_kept() {
    let project = around_a_compile("echo new >extra.txt", ":");
    project.write("extra.txt", "old\n").cmake("install(FILES extra.txt DESTINATION sample)");
    assert_eq!(member(&project.build(RESUME).wheels()[0], "extra.txt"), "new\n");
    assert_eq!(member(&project.write("extra.txt", "old\n").build(RESUME).wheels()[0], "extra.txt"), "old\n");
}

#[test]
fn a_file_that_came_and_went_is_not_kept() {
    let project = Project::lean("");
    project.write("data/a.txt", "").cmake(
        "if(NOT EXISTS ${CMAKE_SOURCE_DIR}/../ran)\nfile(TOUCH ../ran data/b.txt)\nendif()
        file(COPY data DESTINATION .)
        file(REMOVE data/b.txt)
        install(DIRECTORY ${CMAKE_BINARY_DIR}/data DESTINATION sample)",
    );
    let has_it = |run: crate::harness::Run| {
        crate::harness::payload(&run.wheels()[0]).contains(&"sample/data/b.txt".into())
    };
    assert!(has_it(project.build(RESUME)));
    assert!(!has_it(project.build(RESUME).says("data changed during the last build")));
}

mod needs_time {
    use super::*;

    #[test]
    fn a_build_that_writes_to_the_project_keeps_its_core_and_comes_to_rest() {
        let project = Project::lean("");
        project
            .append("core/core.h", "#include \"written.h\"")
            .cmake("file(WRITE core/written.h \"/* The same */\")");
        assert_eq!(resume(&project), (42, 3));
        assert_eq!(resume(&project), (42, 0));
        assert_eq!(project.build(RESUME).column("status"), ["skipped"]);
    }
}
