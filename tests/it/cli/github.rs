//! The plan of a whole release, and what a build tells GitHub Actions.

use serde_json::{Value, json};

use crate::harness::{CHECKED, Project};

const RELEASE: &str = "
python: [3.10, 3.13t]
platforms: [linux_x86_64, win_amd64, macosx_arm64]
runners: {win_amd64: windows-2025}
flavours:
  cpu:
  cuda12:
    gpu: {path: /no/such/toolkit}
    platforms: [linux_x86_64, win_amd64]
    runners: {linux_x86_64: 'big-${flavour}'}
";

fn planned(project: &Project, arguments: &str) -> Value {
    serde_json::from_str(&project.build(&format!("plan {arguments}")).stdout).unwrap()
}

fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

#[test]
fn a_release_is_planned_with_none_of_its_tools() {
    let mut project = Project::lean(RELEASE);
    project.set("PATH", "/no/such/folder");
    assert_eq!(project.build("plan --format github").stdout.lines().count(), 1);
    let jobs = &planned(&project, "--format github")["include"];
    let names = json!([
        "linux_x86_64-cpu",
        "linux_x86_64-cuda12",
        "win_amd64-cpu",
        "win_amd64-cuda12",
        "macosx_arm64-cpu"
    ]);
    assert_eq!(column(jobs, "name"), names);
    assert_eq!(
        column(jobs, "runner"),
        json!(["ubuntu-24.04", "big-cuda12", "windows-2025", "windows-2025", "macos-15"])
    );
    assert_eq!(jobs[3]["python"], "3.10,3.13t");
    assert_eq!(column(&planned(&project, "--format json")["jobs"], "name"), names);
    let chosen = planned(&project, "--format github --flavour cuda12 --python 3.10");
    assert_eq!(column(&chosen["include"], "python"), json!(["3.10", "3.10"]));
    let windows = planned(&project, "--format json --platform win_amd64");
    assert_eq!(column(&windows["cells"], "label"), json!(["cpu", "cpu", "cu12?", "cu12?"]));
    assert!(project.build("plan --platform macosx_arm64").stdout.contains("3.13t"));
    assert!(!project.root.join("build").exists());
}

#[test]
fn one_job_makes_a_flavours_linux_wheels() {
    let jobs = |recipe: &str| {
        let jobs = planned(&Project::lean(recipe), "--format github")["include"].take();
        let line =
            |job: &Value| ["name", "platform", "runner"].map(|key| job[key].as_str().unwrap()).join(" ");
        Vec::from_iter(jobs.as_array().unwrap().iter().map(line))
    };
    let flavours = "flavours: {cpu: , cuda: {gpu: {}}, hip: {gpu: {toolkit: hip}}, \
        arm: {gpu: {}, platforms: [manylinux_aarch64]}}";
    assert_eq!(
        jobs(&format!("platforms: [linux]\n{flavours}")),
        [
            "linux-cpu linux,manylinux_x86_64 ubuntu-24.04",
            "linux-cuda manylinux_x86_64 ubuntu-24.04",
            "linux_x86_64-hip linux_x86_64 ubuntu-24.04",
            "manylinux_aarch64-arm manylinux_aarch64 ubuntu-24.04-arm",
        ]
    );
    assert_eq!(
        jobs(
            "platforms: [manylinux_s390x, win_amd64, musllinux_x86_64, manylinux_aarch64]\n\
            runners: {linux: big, manylinux_aarch64: arm}"
        ),
        [
            "linux manylinux_s390x,musllinux_x86_64 big",
            "win_amd64 win_amd64 windows-2022",
            "manylinux_aarch64 manylinux_aarch64 arm",
        ]
    );
    for (recipe, message) in [
        ("platforms: [linux, linux_aarch64]", "could give the same wheels"),
        ("platforms: [linux]\nrunners: {manylinux_aarch64: arm}", "cannot have its own runner"),
    ] {
        Project::lean(recipe).run("plan --format github").exits(2).says(message);
    }
}

#[test]
fn verify_takes_linux_for_what_can_be_had() {
    let project = Project::lean("python: [3.12]\nplatforms: [linux]");
    project.build("--no-test");
    let run = project.build("verify dist --recipe .").says("musllinux_aarch64 for Python 3.12");
    assert!(!run.stderr.contains("i686") && !run.stderr.contains("manylinux_x86_64 for"), "{}", run.stderr);
    project.write("whlfactory.yaml", "python: [3.12]\nplatforms: [linux, musllinux_i686]");
    project.run("verify dist --recipe .").exits(1).says("musllinux_i686 for Python 3.12");
}

#[test]
fn a_wrong_release_is_refused() {
    for (old, new, message) in [
        ("macosx_arm64]", "macos]", "`macos` is not a platform"),
        ("{win_amd64: windows", "{windows: windows", "`windows` is not a platform"),
        ("macosx_arm64]", "linux_s390x]", "GitHub has no runner for linux_s390x"),
        ("    platforms: [linux_x86_64, win_amd64]\n", "", "macOS has neither CUDA nor HIP"),
    ] {
        Project::lean(&RELEASE.replace(old, new)).run("plan --format github").exits(2).says(message);
    }
}

#[test]
fn another_platforms_flavour_and_an_interpreters_placeholder_are_no_lack() {
    let project = Project::lean(
        "
python: [3.11]
platforms: [linux_x86_64, win_amd64]
build: {env: {MAJOR: '2'}}
runtime: {external: ['libfoo-${python.version}.so.${env.MAJOR}']}
flavours: {cpu: , other: {platforms: [win_amd64]}}",
    );
    assert!(project.build("plan --format github").stdout.contains("win_amd64-other"));
    assert!(!project.build("doctor").stdout.contains("no flavour"));
}

mod needs_time {
    use super::*;

    #[test]
    fn verify_names_the_cells_that_a_release_lacks() {
        let project = Project::lean(
            "python: [3.11, 3.12]\nplatforms: [linux_x86_64, win_amd64]\nflavours: {cpu: , other: {platforms: [linux_x86_64]}}",
        );
        project.build("--no-test --flavour cpu");
        project.build("--no-test --flavour other --python 3.12");
        let run = project.run("verify dist --recipe .").exits(1).says("linux_x86_64-other for Python 3.11");
        let run = run.says("win_amd64-cpu for Python 3.11").says("win_amd64-cpu for Python 3.12");
        assert!(
            !run.stderr.contains("linux_x86_64-cpu") && !run.stderr.contains("other for Python 3.12"),
            "{}",
            run.stderr
        );
    }

    #[test]
    fn a_mistyped_platform_is_told_on_any_machine_and_an_outline_has_the_version() {
        let project = Project::lean("platforms: [win64]");
        project.build("plan --python 3.11").says("`win64` is not a platform");
        assert!(project.build("doctor").stdout.contains("`win64` is not a platform"));
        let table =
            project.write("whlfactory.yaml", "flavours: {cpu: }").build("plan --platform win_arm64").stdout;
        assert!(table.contains("sample-1.0+cpu-?") && !table.contains("fetched"), "{table}");
    }

    #[test]
    fn logs_are_folded_errors_annotated_and_the_table_summarised() {
        let mut project = Project::lean(CHECKED);
        let home = project.root.parent().unwrap().to_owned();
        project
            .set("GITHUB_ACTIONS", "true")
            .set("GITHUB_WORKSPACE", &home)
            .set("GITHUB_STEP_SUMMARY", home.join("summary"));
        let run = project.cmake("message(\"::error::only text\")").build("--python 3.11");
        assert_eq!(run.wheels().len(), 1);
        let (_, folded) = run.stderr.split_once("::group::the log of 3.11\n::stop-commands::").unwrap();
        let (token, log) = folded.split_once('\n').unwrap();
        assert!(
            log.split_once(&format!("::{token}::\n::endgroup::")).unwrap().0.contains("::error::only text")
        );
        let summary = fs_err::read_to_string(home.join("summary")).unwrap();
        assert!(
            summary.contains("| wheel | size |")
                && summary.contains(" | 3 | 0 | ")
                && summary.contains("1 of 1 wheel"),
            "{summary}"
        );

        project.cmake("target_compile_definitions(core PRIVATE EXTRA=${Python_VERSION_MINOR})");
        project
            .run("--python 3.11,3.12 --no-test")
            .exits(3)
            .says("\n::error title=switching to Python 3.12 would recompile");
        project.write("core/first.c", "\n#error 100% wrong");
        let run =
            project.run("--python 3.11").exits(1).says("\n::error file=project/core/first.c,line=2,title=");
        run.says("::#error 100%25 wrong\n");
        project.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.18)\nproject(a NONE)\nno_such()");
        project.run("--python 3.11").exits(1).says("\n::error file=project/CMakeLists.txt,line=3,");
    }
}
