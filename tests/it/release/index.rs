//! The static index, judged by pip, uv and sha256sum.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::forged::{Forged, Site};
use crate::harness::{Process, Project, judge, scratch};

fn indexed(project: &Project, stems: &[&str]) {
    let folder = scratch();
    for stem in stems {
        Forged::pure(stem).field("Requires-Python: >=3.6,<4").write(folder.path());
    }
    let run = project.build(&format!("index '{}' -o site", folder.path().display()));
    assert!(
        run.wheels().len() == stems.len() && run.wheels().iter().all(|it| project.root.join(it).is_file())
    );
}

/// The version that an installer takes from this index alone.
fn installed(installer: &str, index: &str, requirement: &str) -> String {
    let target = scratch();
    let mut command = Command::new(judge(installer));
    match installer {
        "uv" => {
            command.args(["pip", "install", "--no-config", "--no-cache", "--python"]).arg(judge("python"))
        }
        _ => command.args(["install", "--disable-pip-version-check", "--no-cache-dir"]),
    };
    command.args(["--index-url", index, requirement, "--target"]).arg(target.path());
    let output = command.env_clear().env("PIP_CONFIG_FILE", "/dev/null").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    fs_err::read_to_string(target.path().join("my_demo/__init__.py"))
        .unwrap()
        .split('\'')
        .nth(1)
        .unwrap()
        .into()
}

fn snapshot(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|it| it.file_type().is_file());
    files.map(|file| (file.path().to_owned(), fs_err::read(file.path()).unwrap())).collect()
}

#[test]
fn a_refused_run_or_a_repeated_one_changes_nothing() {
    let project = Project::empty();
    indexed(&project, &["demo-1.0+cpu"]);
    let before = snapshot(&project.root.join("site"));
    indexed(&project, &["demo-1.0+cpu"]);
    for (wheel, code, refusal) in [
        (Forged::pure("demo-1.0+cpu").recorded(), 1, "with other bytes"),
        (Forged::pure("Demo-1.0+CPU").recorded(), 1, "with other bytes"),
        (Forged::pure("demo-2.0").recorded().with("late.py", ""), 1, "not in RECORD"),
        (Forged::pure("cpu-1.0").recorded(), 2, "cannot add to"),
        (Forged::pure("demo-1.0+a").recorded(), 2, "both a project and a label"),
    ] {
        let folder = scratch();
        Forged::pure("a-1.0").write(folder.path());
        wheel.write_as_it_is(folder.path());
        project.run(&format!("index '{}' -o site", folder.path().display())).exits(code).says(refusal);
        assert!(snapshot(&project.root.join("site")) == before, "{refusal}");
    }
}

#[test]
fn the_json_is_the_state_and_what_users_put_there_is_kept() {
    let project = Project::empty();
    indexed(&project, &["demo-1.0"]);
    fs_err::remove_file(project.root.join("site/demo/demo-1.0-py3-none-any.whl")).unwrap();
    project.replace("site/demo/index.json", "\"url\"", "\"yanked\": \"<b> & \\\"so\\\"\", \"url\"");
    indexed(&project, &["demo-1.1"]);
    let page = project.read("site/demo/index.html");
    assert!(page.contains("data-yanked=\"&lt;b&gt; &amp; &quot;so&quot;\">demo-1.0-py3"), "{page}");
    let json: serde_json::Value = serde_json::from_str(&project.read("site/demo/index.json")).unwrap();
    assert_eq!(json["versions"], serde_json::json!(["1.0", "1.1"]));

    Forged::pure("demo-1.2").write(&project.root);
    project.replace("site/demo/index.json", "\"api-version\": \"1.1\"", "\"api-version\": \"2.0\"");
    project.run("index . -o site").exits(2).says("api-version");
    project.write("site/demo/index.json", "{").run("index . -o site").exits(2).says("demo/index.json");
    project.write("home/index.html", "mine").run("index . -o home").exits(2).says("in its way");
    assert_eq!(project.read("home/index.html"), "mine");
}

#[test]
fn metadata_that_an_interrupted_run_left_is_replaced() {
    let project = Project::empty();
    let left = "site/demo/demo-1.0-py3-none-any.whl.metadata";
    indexed(project.write(left, "of another build"), &["demo-1.0"]);
    assert!(project.read(left).contains("Name: demo"));
}

mod needs_time {
    use super::*;

    #[test]
    fn pip_and_uv_pick_the_flavour_of_the_index_that_they_are_given() {
        let project = Project::empty();
        indexed(&project, &["my_demo-1.0", "my_demo-1.0+cpu", "my_demo-1.0+cu129"]);
        indexed(&project, &["my_demo-1.1+cpu", "my_demo-1.1+cu129", "other-1.0+cpu"]);
        Forged::pure("my_demo-2.0+cpu").field("Requires-Python: >=4").write(&project.root.join("future"));
        project.build("index future -o site");
        for page in ["index.html", "index.json"] {
            let server = Site::start(&project.root.join("site"), &format!("static {page}"));
            for installer in ["pip", "uv"] {
                fs_err::write(project.root.join("requests.log"), "").unwrap();
                for (label, requirement, version) in [
                    ("", "My.Demo", "1.0"),
                    ("cpu", "my-demo", "1.1+cpu"),
                    ("cu129", "my-demo==1.0", "1.0+cu129"),
                ] {
                    assert_eq!(installed(installer, &format!("{}{label}", server.url), requirement), version);
                }
                let asked = project.read("requests.log");
                assert!(asked.contains(".whl.metadata") && !asked.contains("2.0"), "{asked}");
            }
        }
        for (label, count) in [("", 1), ("cpu", 4), ("cu129", 2)] {
            let check = Process::new("sha256sum").args(["--check", "SHA256SUMS"]);
            assert_eq!(
                check.current_dir(project.root.join("site").join(label)).output().unwrap().lines().count(),
                count
            );
        }
        assert!(project.read("site/my-demo/index.html").contains("data-requires-python=\"&gt;=3.6,&lt;4\""));
    }
}
