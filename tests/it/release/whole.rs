//! A release as a whole: several folders, its sources, the report, and the last release.

use serde_json::Value;

use crate::harness::forged::{Forged, Site};
use crate::harness::{Project, member};

fn wheel(version: &str, tag: &str) -> Forged {
    Forged::new(&format!("demo-{version}"), tag)
}

#[test]
fn several_folders_and_a_subfolder_for_each_job_are_one_release() {
    let project = Project::empty();
    let write = |wheel: Forged, folder: &str| wheel.write(&project.root.join(folder));
    write(wheel("1.0", "cp311-cp311-win_amd64"), "all/windows");
    write(wheel("1.0", "cp311-cp311-linux_x86_64"), "all/linux/dist");
    write(wheel("1.0", "cp311-cp311-linux_x86_64"), "all/copy");
    write(wheel("0.1", "py3-none-any"), "all/.venv");
    project.write("all/windows/demo-1.0-cp311-cp311-win_amd64.debug.zip", "");
    assert_eq!(project.build("verify all").has_no_warning().wheels().len(), 2);
    assert_eq!(project.build("index all/windows all/copy -o site").has_no_warning().wheels().len(), 2);

    write(wheel("1.1", "cp312-cp312-win_amd64"), "late");
    project.run("verify all late").exits(1).says("more than one version");
    write(wheel("1.0", "cp311-cp311-linux_x86_64").with("more.py", ""), "all/copy");
    project.run("verify all").exits(1).says("the same name, and other bytes").says("all/copy/demo");
    write(wheel("1.0", "cp312-cp312-win_amd64"), "all");
    project.build("verify all").says("subfolders are left out\n  all/copy\n");
}

#[test]
fn the_report_lists_files_and_findings_and_replaces_only_a_report() {
    let project = Project::empty();
    wheel("1.0", "cp311-cp311-win_amd64").write(&project.root);
    wheel("1.0", "cp312-cp312-win_amd64").field("Requires-Dist: a b").write(&project.root);
    project.write("old.zip", "");
    for _ in 0..2 {
        project.run("verify . --report report.json").exits(1);
    }
    let report: Value = serde_json::from_str(&project.read("report.json")).unwrap();
    assert!(report["format"] == 1 && report["success"] == false, "{report}");
    assert!(report["files"][0]["sound"] == true && report["files"][1]["sound"] == false, "{report}");
    assert!(report["findings"][0].as_str().unwrap().contains("a b is not a requirement"));
    assert!(report["warnings"][0].as_str().unwrap().contains("old.zip"));
    project.write("notes.json", "{}").run("verify . --report notes.json").exits(2);
}

#[test]
fn a_comparison_shows_what_users_would_lose() {
    let project = Project::empty();
    let write = |wheel: Forged, folder: &str| wheel.write(&project.root.join(folder));
    let old = |tag: &str| {
        let wheel =
            wheel("1.0", tag).field("Requires-Dist: Num_Py (<3,>=1)").field("Requires-Dist: demo-libs==1.0");
        wheel.with("demo/data.txt", "").with("demo.libs/libz-0123abcd.so.1.2", "")
    };
    let new = |tag: &str| {
        let wheel =
            wheel("1.1", tag).field("Requires-Dist: num-py>=1,<3").field("Requires-Dist: demo-libs==1.1");
        wheel.with("demo/data.txt", "").with("demo.libs/libz-4567cdef.so.1.3", "")
    };
    for tag in ["cp311-cp311-manylinux2014_x86_64", "cp312-cp312-manylinux2014_x86_64", "cp312-cp312-win32"] {
        write(old(tag), "old");
    }
    write(wheel("0.9", "cp38-cp38-win32"), "old");
    write(wheel("1.1rc1", "cp39-cp39-win32"), "old");
    write(new("cp311-abi3-manylinux_2_17_x86_64"), "same");
    write(new("cp312-cp312-win32"), "same");
    project.build("verify same --against old").has_no_warning().says("compared with demo 1.0: 0 changes");

    let changed = new("cp312-cp312-manylinux_2_28_x86_64").without("data.txt").field("Requires-Dist: six");
    write(changed.with("demo/big", vec![0; 50_000]), "new");
    project.build("index old -o site");
    let site = Site::start(&project.root.join("site"), "static index.html");
    for place in ["old", "site", &site.url] {
        let mut command = project.command(&format!("verify new --against {place} --report report.json"));
        assert!(command.env("no_proxy", "127.0.0.1").output().unwrap().status.success());
        let report: Value = serde_json::from_str(&project.read("report.json")).unwrap();
        assert_eq!(report["against"][0], "demo 1.0");
        let expected = [
            "cp311-manylinux2014_x86_64.whl\n  demo-1.0-cp312-cp312-win32.whl\n  hint",
            "needs glibc 2.28, up from 2.17",
            "last release\n  demo/data.txt (demo-1.1",
            "last release\n  + six (demo-1.1",
            "KiB",
        ];
        for (change, text) in expected.iter().enumerate() {
            assert!(report["changes"][change].as_str().unwrap().contains(text), "{report:#}");
        }
    }
    project.run("verify new --against absent").exits(2).says("absent does not exist");
    project.build("verify old/demo-0.9-cp38-cp38-win32.whl --against new").says("no earlier release");
}

mod needs_time {
    use super::*;

    #[test]
    fn a_wheel_from_before_the_last_fix_is_a_finding() {
        let first = Project::lean("");
        let wheel = first.build("--python 3.11 --no-test").wheels().remove(0);
        assert!(member(&wheel, "/WHEEL").contains(" (sources "));

        // Another job has another folder, other line endings and files of its own.
        let second = Project::lean("python: [3.12]");
        second
            .replace("core/first.c", "\n", "\r\n")
            .write("build.log", "text")
            .write("tests/test_new.py", "");
        let verify = format!("verify dist '{}'", wheel.display());
        second.build("--no-test");
        second.build(&verify);
        second.append("core/first.c", "int fixed;").build("--no-test --resume");
        second
            .run(&verify)
            .exits(1)
            .says("the wheels of sample 1.0 were built from different sources")
            .says("cp311");
    }
}
