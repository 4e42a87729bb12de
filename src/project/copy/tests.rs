use std::fs::{File, read_to_string};

use super::bulk::BULK;
use super::*;
use crate::system::files::{real, write_whole};

/// A project two folders down, with a folder for its copies.
struct Home {
    _folder: tempfile::TempDir,
    root: PathBuf,
    source: PathBuf,
}

impl Home {
    fn with(files: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = real(folder.path()).unwrap();
        let source = root.join("top/middle/project");
        fs_err::create_dir_all(&source).unwrap();
        for file in files {
            write_whole(&source.join(file), file).unwrap();
        }
        Self { _folder: folder, root, source }
    }

    fn add_bulk(&self, file: &str) {
        File::create(self.source.join(file)).unwrap().set_len(BULK + 1).unwrap();
    }

    fn rules(&self) -> CopyRules {
        let left_out = ["dist", "build/whlfactory"].map(|folder| self.source.join(folder)).into();
        CopyRules { left_out, is_sdist: false, is_prepared: false }
    }

    /// Returns how often `build` ran, and its last result.
    fn build<T>(&self, build: impl Fn(&Path) -> T) -> (usize, T) {
        let mut tries = 0;
        let counted = |copy: &Copy| {
            tries += 1;
            Ok(build(&copy.project))
        };
        let folder = self.root.join("copy");
        let outcome = Copy::build_in(&self.source, &folder, &self.rules(), &mut Needs::default(), counted);
        (tries, outcome.unwrap().1)
    }
}

#[test]
fn only_what_earlier_builds_keep_for_themselves_is_left_out() {
    let kept = [
        "build/cmake/answer.h",
        "build/lib/libdep.so",
        "dist/bundle.js",
        "dist/other-1.0-py3-none-any.whl",
        "dist/vendored-1.0.tar.gz",
        "native/Makefile",
        "native/dep.o",
        "out/libdep.a",
        "target/release/libdep.a",
    ];
    let left_out = [
        "a.egg-info/SOURCES.txt",
        "build/lib.linux-x86_64-cpython-312/a.py",
        "build/whlfactory/default/.whlfactory-tree",
        "out/CMakeCache.txt",
        "out/CMakeFiles/a.o",
        "out/Makefile",
        "pkg/_a.cpython-311-x86_64-linux-gnu.so",
        "target/release/deps/a.rlib",
    ];
    let home = Home::with(&[&kept[..], &left_out, &["target/release/.cargo-lock"]].concat());
    let present = |project: &Path| {
        Vec::from_iter(kept.into_iter().chain(left_out).filter(|file| project.join(file).exists()))
    };
    assert_eq!(home.build(present), (1, kept.into()));
}

#[test]
fn an_object_for_some_python_is_out_of_date_and_any_other_keeps_its_time() {
    let home = Home::with(&["a.c"]);
    write_whole(&home.source.join("binding.o"), b"\0PyLong_FromLong\0").unwrap();
    write_whole(&home.source.join("core.o"), b"\0malloc\0").unwrap();
    let are_older = |project: &Path| {
        let time = |file| project.join(file).metadata().unwrap().modified().unwrap();
        ["binding.o", "core.o"].map(|object| time(object) < time("a.c"))
    };
    assert_eq!(home.build(are_older).1, [true, false]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_large_folder_is_copied_only_for_a_build_that_looks_into_it() {
    let home = Home::with(&["data/small/a.txt"]);
    home.add_bulk("data/large");
    let is_package =
        |project: &Path| project.join("data").is_dir() && project.join("data/__init__.py").exists();
    assert_eq!(home.build(is_package), (1, false));

    let read = |project: &Path| read_to_string(project.join("data/small/a.txt")).unwrap_or_default();
    assert_eq!(home.build(read), (2, "data/small/a.txt".to_owned()));

    let count_files = |project: &Path| crate::system::walk::Walk::new(project).files().count();
    assert_eq!(home.build(count_files), (2, 2));
}

#[cfg(target_os = "linux")]
#[test]
fn no_write_reaches_the_users_files() {
    let home = Home::with(&["data/a.txt", "../beside/a.txt", "../../../far/a.txt"]);
    home.add_bulk("data/large");
    std::os::unix::fs::symlink(home.root.join("far"), home.source.join("linked")).unwrap();
    for file in ["data/a.txt", "../beside/a.txt", "linked/a.txt"] {
        let before = read_to_string(home.source.join(file)).unwrap();
        let replace = |project: &Path| {
            let old = read_to_string(project.join(file)).unwrap_or_default();
            let _ = std::fs::write(project.join(file), "written");
            old
        };
        assert_eq!(home.build(replace).1, before);
        assert_eq!(read_to_string(home.source.join(file)).unwrap(), before);
    }
}

#[test]
fn without_stand_ins_the_project_is_whole_and_a_failure_brings_what_it_names() {
    let home = Home::with(&["data/a.txt", "../beside/a.txt", "../other/a.txt"]);
    home.add_bulk("data/large");
    let make = |name: &str, needs: &Needs| {
        Filling::new(&home.source, &home.root.join(name), &home.rules(), needs, false)
            .unwrap()
            .finish()
            .unwrap()
    };
    let copy = make("first", &Needs::default());
    assert!(copy.project.join("data/a.txt").is_file());
    assert!(!copy.project.join("../beside").exists());

    let failure = Error::step("failed").detail("cc: ../beside/a.txt: No such file");
    let needs = Needs(copy.missed(Some(&failure)).into_iter().collect());
    let copy = make("second", &needs);
    assert!(copy.project.join("../beside/a.txt").is_file());
    assert!(!copy.project.join("../other").exists());
}
