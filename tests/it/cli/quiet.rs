//! What a run says, and leaves unsaid, off a terminal.

use crate::harness::Project;

#[test]
fn a_wheel_gets_one_line_and_prepare_is_counted_as_work() {
    let project = Project::lean("prepare: ['true']");
    let comment = format!("/* \"{}/a.pyx\":1 */ char *url = \"http://a\";", project.root.display());
    project.write("src/sample/cython.c", &comment);
    let run = project.build("--python 3.11 --no-test --timings").has_no_warning();
    assert_eq!(
        Vec::from_iter(run.stderr.lines().filter(|line| line.starts_with("3.11:"))),
        ["3.11: building"]
    );
    assert!(run.report["prepare"].is_f64());
    assert!(project.read("build/whlfactory/timings.html").contains("title=\"prepare: "));

    project.append("src/sample/cython.c", &format!("char *path = \"//\" \"{}\";", project.root.display()));
    project.build("--python 3.11 --no-test --resume -v").says("3.11: pack done in").says("cython.c has /");
}

#[test]
fn an_error_in_the_core_is_shown_once_for_all_pythons() {
    let project = Project::lean("");
    project.append("core/first.c", "#include <zstd_absent.h>");
    let run = project.run("--python 3.11,3.12 --keep-going").exits(1).says("3.12 failed in the same way");
    assert_eq!(run.stderr.matches("fatal error").count(), 1, "{}", run.stderr);
    assert!(run.column("error").iter().all(|error| error.as_str().unwrap().contains("--with zstd")));
}

#[test]
fn settings_that_init_has_copied_are_not_called_unused() {
    let project = Project::copy_of("tests/sample");
    project.append("pyproject.toml", "[tool.cibuildwheel]\nbuild = 'cp312-*'").build("init");
    let said = project.build("doctor").stdout;
    assert!(!said.contains("is not used") && said.contains("not checked: the outside headers"), "{said}");
}
