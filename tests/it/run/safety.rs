//! Rival runs, full disks and hostile archives lose nothing and leave nothing broken.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::harness::{CHECKED, Project};

#[test]
fn only_a_marked_tree_is_ever_cleaned() {
    let project = Project::lean("");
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

    /// Runs with a tmpfs on `folder`. Standard output ends with what that folder then holds.
    fn run_mounted(project: &Project, folder: &str, options: &str) -> (Option<i32>, String, String) {
        fs_err::create_dir_all(project.root.join(folder)).unwrap();
        let inner = project.command("--python 3.11 --no-test --compression none");
        let script = format!(
            "mount -t tmpfs -o {options} tmpfs {folder} || exit 99; \"$@\"; code=$?; ls -A {folder}; exit $code"
        );
        let mut outer = Command::new("unshare");
        outer
            .args(["--map-root-user", "--mount", "sh", "-c", &script, "sh"])
            .arg(inner.get_program())
            .args(inner.get_args());
        let output = outer
            .envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .current_dir(&project.root)
            .output()
            .unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        (output.status.code(), stdout, stderr)
    }

    #[test]
    fn a_full_disk_leaves_nothing_in_the_output_folder() {
        let project = Project::lean("");
        project.write("src/sample/data.txt", &"x".repeat(300_000));
        let (code, stdout, stderr) = run_mounted(&project, "dist", "size=64k");
        assert!(code == Some(1) && stderr.contains("free some space"), "{stderr}");
        assert_eq!(stdout, "");
    }

    #[test]
    fn a_read_only_output_folder_is_refused_before_the_build() {
        let project = Project::lean("");
        let (code, _, stderr) = run_mounted(&project, "dist", "ro");
        assert!(code == Some(2) && stderr.contains("read-only") && project.objects() == 0, "{stderr}");
    }

    #[test]
    fn a_disk_that_is_full_when_cmake_checks_the_compiler_is_named() {
        let project = Project::lean("");
        let fill = "execute_process(COMMAND cat /dev/zero OUTPUT_FILE ${CMAKE_BINARY_DIR}/filler ERROR_QUIET)\nproject(";
        project.replace("CMakeLists.txt", "project(", fill);
        let (code, _, stderr) = run_mounted(&project, "build", "size=32m");
        assert!(code == Some(1) && stderr.contains("build/whlfactory is full"), "{stderr}");
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn two_runs_take_turns_with_one_tree() {
        let project = Project::lean(CHECKED);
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
}
