//! Bad input is exit 2, with the cause and the cure, before anything is built.

use crate::harness::Project;

#[test]
fn a_forwarded_variable_may_not_be_one_of_ours() {
    let mut project = Project::sample("build: {forward-env: ['CMAKE_*']}");
    project
        .set("CMAKE_INSTALL_PREFIX", "/usr")
        .run("--python 3.11")
        .exits(2)
        .says("sets CMAKE_INSTALL_PREFIX");
}

#[test]
fn a_folder_that_is_no_project_is_explained() {
    let project = Project::empty();
    project.run("--python 3.11").exits(2).says("there is no CMakeLists.txt");
    project.write("CMakeLists.txt", "").run("--python 3.11").exits(2).says("name and version");
    project
        .write("pyproject.toml", "[project]\nname = \n")
        .run("--python 3.11")
        .exits(2)
        .says("pyproject.toml:2:");
}

#[test]
fn an_sdist_after_timings_is_the_project_and_a_full_output_is_a_failure() {
    let project = Project::sample("");
    project.write("a.tgz", "mine").run("--python 3.11 --timings a.tgz").exits(2);
    assert_eq!(project.read("a.tgz"), "mine");
    let output =
        project.command("schema").stdout(std::fs::File::create("/dev/full").unwrap()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
}

mod needs_time {
    use super::*;

    #[test]
    fn each_mistake_is_named_before_a_tree_is_made() {
        for (recipe, arguments, complaint) in [
            ("python: [3.9]\nbiuld: {}", "", "whlfactory.yaml:2:1\n  2 | biuld: {}"),
            ("python: [3.9, 3.10]", "--python 3.9,3.11", "3.11 is not in the recipe's list: 3.9, 3.10"),
            ("python: [3.9, three]", "", "whlfactory.yaml:1:15"),
            (
                "project: {requires-python: '>=3.10'}",
                "--python 3.11,3.8",
                "3.8 is outside the project's requires-python",
            ),
            ("", "--python 3.11,3.99 --offline", "cannot find Python 3.99"),
            ("", "--python 2.7", "2.7"),
            ("", "--python 3.11 --flavour gpu", "no flavour `gpu`"),
            ("", "--python 3.11 --platform macosx_arm64", "cannot build for macosx_arm64"),
            ("", "--python 3.11 -D NOVALUE", "KEY=VALUE"),
            ("", "--python 3.11 -D Python_EXECUTABLE=/x", "choose interpreters with --python"),
            ("", "--python 3.11 --launcher no-such-cache", "not on PATH"),
            ("", "--python 3.11 -o pyproject.toml", "cannot be a folder"),
            ("", "--python 3.11 -o build/whlfactory/default/dist", "a clean build would delete"),
            ("", "no/such/folder", "does not exist"),
            ("flavours: {cuda: {gpu: {toolkit: cuda}}}", "--cpu-only", "--cpu-only leaves none"),
            ("flavours: {../up: }", "", "a flavour cannot be called"),
            (
                "wheel: {label: x}\nflavours: {a: , b: }",
                "--python 3.11",
                "a and b would give wheels of the same name",
            ),
            ("build: {forward-env: [CMAKE_BUILD_TYPE]}", "--python 3.11", "which whlfactory sets itself"),
            (
                "build: {define: {A: '${env.NO_SUCH_VARIABLE}'}}",
                "--python 3.11",
                "NO_SUCH_VARIABLE, which is not set",
            ),
            ("build: {requires: ['six >']}", "--python 3.11", "is not a valid requirement"),
            ("stage: [{from: core, to: ../out/}]", "--python 3.11", "not a place inside the wheel"),
            ("stage: [{from: core, to: /etc/}]", "--python 3.11", "not a place inside the wheel"),
            ("stage: [{template: nope}]", "--python 3.11", "there is no template `nope`"),
            ("wheel: {install-dir: ../up}", "--python 3.11", "no place in a wheel"),
            ("wheel: {packages: [src/nope]}", "--python 3.11", "does not exist"),
            ("wheel: {py-api: abi3}", "--python 3.11", "write cp39"),
            ("runtime: {bundle: [cudnnn]}", "--python 3.11", "cudnnn"),
            ("test: {command: a && b}", "--python 3.11", "no shell runs it"),
            ("project: {description: \"two\\nlines\"}", "--python 3.11", "description"),
            (&"#".repeat(2 << 20), "", "over the limit of 1 MiB"),
        ] {
            let project = Project::sample(recipe);
            let run = project.run(arguments).exits(2).says(complaint).says("hint: ");
            assert!(run.stdout.is_empty() && !project.root.join("build").exists(), "{complaint}");
            assert_eq!(run.report["success"], false);
        }
    }
}
