//! Interruptions, rivals and hostile archives lose nothing and leave nothing broken.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{CHECKED, Project};

fn wait_until(what: &str, holds: impl Fn() -> bool) {
    assert!(
        (0..1200).any(|_| holds() || {
            std::thread::sleep(Duration::from_millis(50));
            false
        }),
        "never happened: {what}"
    );
}

fn is_running(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// Starts a run whose second cell hangs in its compiler, and returns that compiler's process id too.
fn start_hanging(project: &mut Project) -> (Child, String) {
    let mark = project.home.path().join("mark");
    project.set("MARK", &mark).write("hang.sh", "if grep -q 'PY_MINOR_VERSION *12' ../slot/include/patchlevel.h && ! test -e \"$MARK\"; then echo $$ >\"$MARK\"; exec sleep 120; fi\nexec \"$@\"");
    project.cmake(
        "set_target_properties(_native PROPERTIES C_COMPILER_LAUNCHER \"sh;${CMAKE_SOURCE_DIR}/hang.sh\")",
    );
    let child = project
        .command("--python 3.11,3.12 -j 3")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let pid = || std::fs::read_to_string(&mark).unwrap_or_default().trim().to_owned();
    wait_until("the compiler started and the first wheel was done", || {
        !pid().is_empty() && !project.dist().is_empty()
    });
    (child, pid())
}

#[test]
fn a_signal_leaves_no_compiler_and_no_partial_wheel_and_the_run_can_go_on() {
    for (signal, code) in [(Signal::INT, Some(130)), (Signal::TERM, Some(130)), (Signal::KILL, None)] {
        let mut project = Project::sample(CHECKED);
        let (mut child, compiler) = start_hanging(&mut project);
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), code);
        if code.is_some() {
            assert!(!is_running(&compiler));
        }
        wait_until("the compiler ended", || !is_running(&compiler));
        assert_eq!(project.dist().len(), 1);
        let run = project.build("--python 3.11,3.12 --resume").has_no_warning();
        assert_eq!(run.column("compiled"), [0, 1]);
    }
}

#[test]
fn two_runs_take_turns_with_one_tree() {
    let project = Project::sample(CHECKED);
    let runs = ["3.9,3.10", "3.11,3.12"].map(|versions| {
        project
            .command(&format!("--python {versions}"))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    });
    let outputs = runs.map(|run| run.wait_with_output().unwrap());
    assert!(outputs.iter().all(|output| output.status.success()), "{outputs:?}");
    assert_eq!(project.dist().len(), 4);
}

#[test]
fn only_a_marked_tree_is_ever_cleaned() {
    let project = Project::sample("");
    project
        .write("mine/default/thesis.txt", "precious")
        .write("dist/older.whl", "kept")
        .write("build/notes.txt", "kept");
    project.run("--python 3.11 --build-dir mine").exits(2).says("not a build tree of whlfactory's");
    project.build("--python 3.11 --no-test --build-dir build");
    project.write("build/default/cmake/leftover", "").build("--python 3.11 --no-test --build-dir build");
    assert!(!project.root.join("build/default/cmake/leftover").exists());
    assert_eq!(
        ["mine/default/thesis.txt", "dist/older.whl", "build/notes.txt"].map(|name| project.read(name)),
        ["precious", "kept", "kept"]
    );
}

/// An sdist of `(name, link target)` members, with names that no honest archiver would write.
fn write_sdist(path: &Path, members: &[(&str, Option<&str>)]) {
    let gzip =
        flate2::write::GzEncoder::new(fs_err::File::create(path).unwrap(), flate2::Compression::fast());
    let mut archive = tar::Builder::new(gzip);
    for (name, target) in members {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        if let Some(target) = target {
            header.set_entry_type(tar::EntryType::Symlink);
            header.set_link_name(target).unwrap();
        }
        header.set_size(0);
        header.set_mode(0o644);
        header.set_cksum();
        archive.append(&header, std::io::empty()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap();
}

#[test]
fn an_sdist_cannot_write_or_point_outside_its_folder() {
    let project = Project::empty();
    let outside = project.root.to_str().unwrap();
    let absolute = format!("{outside}/escaped");
    for members in [
        vec![("a-1/../../../../../project/escaped", None)],
        vec![(absolute.as_str(), None)],
        vec![("a-1/link", Some(outside)), ("a-1/link/escaped", None)],
        vec![("a-1/link", Some("../../.."))],
    ] {
        write_sdist(&project.root.join("a-1.tar.gz"), &members);
        project.run("a-1.tar.gz --python 3.11").exits(2).says("cannot unpack");
        assert!(!project.root.join("escaped").exists(), "{members:?}");
    }
    project
        .write("a-1.tar.gz", "not an archive")
        .run("a-1.tar.gz --python 3.11")
        .exits(2)
        .says("cannot unpack");
}

mod needs_mount {
    use super::*;

    #[test]
    fn a_full_disk_leaves_nothing_in_the_output_folder() {
        let project = Project::sample("");
        project.write("src/sample/data.txt", &"x".repeat(300_000)).write("dist/.keep", "");
        let inner = project.command("--python 3.11 --no-test --compression none");
        let script =
            "mount -t tmpfs -o size=64k tmpfs dist || exit 99; \"$@\"; code=$?; ls -A dist; exit $code";
        let mut outer = Command::new("unshare");
        outer
            .args(["--map-root-user", "--mount", "sh", "-c", script, "sh"])
            .arg(inner.get_program())
            .args(inner.get_args());
        let output = outer
            .envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .current_dir(&project.root)
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && stderr.contains("free some space"), "{stderr}");
        assert_eq!(output.stdout, b"");
    }
}
