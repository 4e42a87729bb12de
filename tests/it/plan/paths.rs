//! Folders whose paths have characters that mean something to CMake, Ninja or a shell.

use crate::harness::{CHECKED, Project, tool};

fn sample_in(folder: &str) -> Project {
    let mut project = Project::lean(CHECKED);
    let moved = project.root.with_file_name(folder);
    fs_err::rename(&project.root, &moved).unwrap();
    project.root = moved;
    project
}

#[test]
fn a_path_that_would_fail_or_compile_the_core_twice_is_refused() {
    let split = ["*", "<", ">", "^", "`"].map(|text| (text, "again for each build"));
    for (text, cause) in split.into_iter().chain([
        ("|", "cannot name a source"),
        ("$(x)", "would expand"),
        ("[x]", "file(GLOB) in CMakeLists.txt"),
        ("[", "in a list"),
    ]) {
        let project = sample_in(&format!("a{text}b"));
        project.run("--python 3.11,3.12").exits(2).says(&format!("has {text:?}")).says(cause).says("hint: ");
        assert!(!project.root.join("build").exists(), "{text}");
    }
    let project = Project::lean("");
    for folder in ["a]", "${x}", "$<x>"] {
        project.run(&format!("--python 3.11 --build-dir '{folder}'")).exits(2).says("--build-dir");
    }
}

#[test]
fn what_costs_nothing_in_this_run_is_a_warning() {
    sample_in("a*b").run("plan --python 3.11").exits(0).says("warning: the path of the project's folder");
    Project::lean("").run("plan --python 3.11,3.12 --build-dir 'a|b'").exits(0).says("the build folder has");
}

#[test]
fn other_characters_compile_the_core_once_even_with_an_old_ninja_first_on_path() {
    let mut project = sample_in("[x]{y}?$#%&(z)',=~!");
    project.replace("CMakeLists.txt", "file(GLOB core_sources CONFIGURE_DEPENDS", "set(core_sources");
    project.replace("CMakeLists.txt", "core/*.c", "core/first.c core/second.c");
    let old = project.home.path().join("old");
    fs_err::create_dir(&old).unwrap();
    fs_err::os::unix::fs::symlink(tool("old/bin/ninja"), old.join("ninja")).unwrap();
    assert_eq!(project.prefer(&old).build("--python 3.11,3.12").has_no_warning().column("compiled"), [3, 1]);
}
