//! `whlfactory cache`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::harness::{Project, named_pipe};

const OWN: [&str; 4] =
    ["pythons-v1/3.9/python", "tools-v1/uv/uv", "twine-v1/twine", "third-party/z-0123456789abcdef/libz.so"];

fn fill(project: &Project) {
    project.remove_cache();
    for name in OWN.into_iter().chain(["third-party/users-own/file", "notes"]) {
        project.write(&format!("../cache/{name}"), &"a".repeat(1000));
    }
}

fn left(project: &Project) -> [bool; 4] {
    OWN.map(|name| project.root.join("../cache").join(name).exists())
}

#[test]
fn every_part_is_shown_and_any_is_cleaned() {
    let project = Project::empty();
    fill(&project);
    // Wine's folder has links that lead outside.
    project.write("outside", &"a".repeat(9999));
    std::os::unix::fs::symlink(&project.root, project.root.join("../cache/tools-v1/link")).unwrap();
    let shown = Vec::from_iter(project.build("cache").stdout.split_whitespace()).join(" ");
    assert!(
        shown.contains("tools 2.")
            && shown.contains(
                "pythons 1.0 kB toolchains 0 B bytecode 0 B libraries 0 B sdists 0 B third-party 1.0 kB"
            ),
        "{shown}"
    );
    project.build("cache clean");
    assert_eq!(left(&project), [true; 4]);
    project.build("cache clean tools");
    assert_eq!(left(&project), [true, false, false, true]);
    project.build("cache clean all");
    assert_eq!(left(&project), [false; 4]);
    assert_eq!(project.read("../cache/third-party/users-own/file"), project.read("../cache/notes"));
    assert!(project.root.join("outside").exists());
    project.run("cache clean everything").exits(2).says("toolchains");
}

#[test]
fn cleaning_waits_for_a_running_build() {
    let project = Project::lean("prepare: [sh -c 'echo >../started; read line <../go']");
    let [started, mut go] = ["started", "go"].map(|name| named_pipe(&project.home.path().join(name)));
    fill(&project);
    let mut build = project.command("--python 3.11 --no-test -q").stdout(Stdio::null()).spawn().unwrap();
    BufReader::new(started).read_line(&mut String::new()).unwrap();

    let mut clean =
        project.command("cache clean all").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(clean.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!((&*said, left(&project)), ("waiting for the runs that use the cache", [true; 4]));
    go.write_all(b"\n").unwrap();
    assert!(build.wait().unwrap().success() && clean.wait().unwrap().success());
    assert_eq!(left(&project), [false; 4]);
}
