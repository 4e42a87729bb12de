//! What output flags write to, what they refuse, and what they clear away.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::{FileTypeExt, symlink};

use rustix::fs::{CWD, Mode, mkfifoat};

use crate::harness::Project;

/// The plan refuses it, so the run is short and still writes its report.
const REFUSED: &str = "--flavour absent";

fn is_report(text: &str) -> bool {
    serde_json::from_str::<serde_json::Value>(text).is_ok_and(|report| report["format"] == 1)
}

#[test]
fn a_file_of_another_kind_is_never_replaced() {
    let project = Project::lean("python: [3.11]");
    project.write("data.json", r#"{"format": 1, "cells": []}"#).write("page.html", "<title>mine</title>");
    project.write("src/empty/__init__.py", "").run(&format!("{REFUSED} --report earlier.json"));
    symlink("pyproject.toml", project.root.join("link")).unwrap();
    for (flags, file) in [
        (". --timings", "whlfactory.yaml"),
        ("--timings", "page.html"),
        ("--timings", "earlier.json"),
        ("--report", "data.json"),
        ("--report", "link"),
        ("--report", "src/empty/__init__.py"),
        ("--python nonsense --report", "pyproject.toml"),
    ] {
        let before = project.read(file);
        project.run(&format!("{flags} {file}")).exits(2).says("is not an earlier");
        assert_eq!(project.read(file), before);
    }
    assert_eq!(project.objects(), 0);
}

#[test]
fn an_earlier_report_or_an_empty_file_is_replaced_even_through_a_link() {
    let project = Project::lean("");
    project
        .write("tmp.x1Yz", "")
        .write("old.json", r#"{"cells":[],"success":true,"whlfactory":"0","format":1}"#);
    symlink("old.json", project.root.join("link")).unwrap();
    symlink("reports/new.json", project.root.join("dangling")).unwrap();
    for (named, written) in [("tmp.x1Yz", "tmp.x1Yz"), ("link", "old.json"), ("dangling", "reports/new.json")]
    {
        project.run(&format!("{REFUSED} --report {named}")).exits(2);
        assert!(is_report(&project.read(written)) && project.read(written).contains("absent"), "{named}");
        assert_eq!(project.root.join(named).is_symlink(), named != written);
    }
}

#[test]
fn pipes_and_descriptors_are_written_through() {
    let project = Project::lean("");
    let pipe = project.root.join("pipe");
    mkfifoat(CWD, &pipe, Mode::RWXU).unwrap();
    let writer = File::options().read(true).write(true).open(&pipe).unwrap();
    let (mut reader, mut piped) = (File::open(&pipe).unwrap(), String::new());
    drop(writer);
    project.run(&format!("{REFUSED} --report pipe")).exits(2);
    reader.read_to_string(&mut piped).unwrap();
    assert!(is_report(&piped) && pipe.metadata().unwrap().file_type().is_fifo());

    assert!(is_report(&project.run(&format!("{REFUSED} --report /dev/fd/1")).stdout));
    // As /dev/stderr is, with the stream redirected to a file.
    symlink("/proc/self/fd/2", project.root.join("stderr")).unwrap();
    let log = File::create(project.root.join("log")).unwrap();
    project.command(&format!("{REFUSED} --report stderr")).stderr(log).status().unwrap();
    assert!(project.read("log").split_once("error: ").is_some_and(|(report, _)| is_report(report)));
}

#[test]
fn a_place_that_cannot_be_written_is_refused_before_the_build() {
    let project = Project::lean("python: [3.11]");
    mkfifoat(CWD, project.root.join("pipe"), Mode::RWXU).unwrap();
    symlink("loop", project.root.join("loop")).unwrap();
    for (flags, problem) in [
        ("-o /proc/wheels", "cannot write in /proc/wheels"),
        ("--sdk /proc", "cannot write in /proc"),
        ("--report /proc/report.json", "cannot write in /proc"),
        ("--timings /proc/timings.html", "cannot write in /proc"),
        ("-o pipe", "cannot be a folder"),
        ("--report loop", "loop of links"),
        ("--report both --timings both", "two outputs"),
    ] {
        project.run(flags).exits(2).says(problem);
    }
    assert!(!project.root.join("build").exists() && !project.root.join("dist").exists());
}

#[test]
fn partial_files_go_unless_a_live_run_holds_them() {
    let project = Project::lean("");
    let dead = ["dist", "sdk", "site/cpu/other"].map(|folder| format!("{folder}/.whlfactory-Ab12Cd.partial"));
    let kept = ["dist/.whlfactory-live00.partial", "dist/.whlfactory-backup", "dist/mine.partial"];
    dead.iter().map(String::as_str).chain(kept).for_each(|name| _ = project.write(name, "half"));
    let live = File::open(project.root.join(kept[0])).unwrap();
    live.lock().unwrap();
    symlink("elsewhere", project.root.join("out")).unwrap();
    project.run(&format!("{REFUSED} --sdk sdk")).exits(2);

    // A timeline is replaced by the next, and a link to a folder that is yet to be made is followed.
    for _ in 0..2 {
        project.build("--python 3.11 --no-test --resume -o out --timings page.html");
    }
    project.build("index elsewhere -o site");
    assert!(dead.iter().all(|name| !project.root.join(name).exists()));
    assert!(kept.iter().all(|name| project.read(name) == "half"));
}
