//! Third-party CMake projects, from a folder and from a local git repository.

use std::path::Path;

use super::{Project, Run, ask, plain};
use crate::harness::Process;
use crate::harness::members;

/// The third party is `../tiny`, with its lists in a subfolder, and its C++ needs the C++ library.
fn with_tiny(place: &str) -> Project {
    let build = format!(
        "  third-party:\n    tiny: {{{place}, source-dir: sub, define: {{SCALE: 1}}}}
  targets:
    - {{library: sample/core, sources: [core/core.c], third-party: [tiny], link: [tiny], optional: on}}"
    );
    let mut project = plain(&build, "#include <tiny.h>\nint value(void) { return tiny(); }");
    // `outcome` loads each wheel.
    project.set("WHLFACTORY_NO_TEST", "1");
    project.write_lists_with_cxx(
        "../tiny/sub/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.18)\nproject(tiny CXX)\nadd_library(tiny ../tiny.cpp)
target_compile_definitions(tiny PRIVATE SCALE=${SCALE} IS_DEBUG=$<CONFIG:Debug>)
install(TARGETS tiny)\ninstall(FILES ../tiny.h TYPE INCLUDE)",
    );
    project.write("../tiny/tiny.h", "int tiny(void);");
    project.write(
        "../tiny/tiny.cpp",
        "int* kept = new int(10);\nextern \"C\" int tiny() { return *kept * SCALE + IS_DEBUG; }",
    );
    project
}

/// How often the run built the third party, and the value that its wheel gets from it.
fn outcome(run: Run) -> (usize, u32) {
    (run.stderr.matches("building the third party").count(), ask(&run, "core.value()").parse().unwrap())
}

fn git(folder: &Path, words: &str) -> String {
    let git = Process::new("git").args(["-c", "user.name=A", "-c", "user.email=a@example.com"]);
    git.args(words.split(' ')).current_dir(folder).output().unwrap().trim().to_owned()
}

#[test]
fn a_folder_is_built_once_in_its_own_mode_and_again_after_each_change() {
    let mut project = with_tiny("path: ../tiny");
    project.append("whlfactory.yaml", "flavours: {one: , two: }");
    assert_eq!(outcome(project.build("--python 3.11 --mode debug")), (1, 10));
    project.write("../tiny/tiny.h", &project.read("../tiny/tiny.h"));
    assert_eq!(outcome(project.build("--python 3.11 --flavour one")), (0, 10));
    let resume = "--python 3.11 --flavour one --resume";
    assert_eq!(project.build(resume).column("status"), ["skipped"]);
    project.replace("../tiny/tiny.cpp", "10", "20");
    assert_eq!(outcome(project.build(resume)), (1, 20));
    project.replace("whlfactory.yaml", "{SCALE: 1}", "{SCALE: 2, BUILD_SHARED_LIBS: ON}, mode: debug");
    let run = project.build(resume);
    assert!(run.column("bundled")[0].to_string().contains("libtiny"));
    assert_eq!(outcome(run), (1, 41));
    project
        .set("CXXFLAGS", "-Dnew=old")
        .run(resume)
        .exits(1)
        .says("cannot build the third party tiny")
        .says("error");
}

#[test]
fn its_place_in_the_cache_leaves_no_trace_in_the_wheel() {
    let wheel = || {
        let project = with_tiny("path: ../tiny");
        members(&project.build("--python 3.11 --no-test").wheels()[0])
    };
    assert!(wheel() == wheel());
}

#[test]
fn a_revision_is_fetched_only_when_needed_and_then_serves_offline() {
    let mut project = with_tiny("git: '${env.URL}', revision: '${env.REVISION}'");
    let folder = project.home.path().join("tiny");
    git(&folder, "init --initial-branch=main");
    git(&folder, "add .");
    git(&folder, "commit -m first");
    git(&folder, "tag -a 1.10 -m tag");
    let first = git(&folder, "rev-parse HEAD");
    project.set("URL", url::Url::from_directory_path(&folder).unwrap().as_str()).set("REVISION", "main");
    project.build("--python 3.11 --without core --no-test");
    assert!(!project.home.path().join("cache/third-party").exists());
    let resume = "--python 3.11 --resume";
    project.run(&format!("{resume} --offline")).exits(2).says("has not been fetched");
    assert_eq!(outcome(project.build(resume)), (1, 10));

    project.replace("../tiny/tiny.cpp", "10", "20");
    git(&folder, "commit -am second");
    assert_eq!(outcome(project.build(resume)), (1, 20));
    project.set("REVISION", "other").run(resume).exits(2).says("no tag or branch `other`");
    assert_eq!(outcome(project.set("REVISION", "1.10").build(resume)), (0, 10));
    fs_err::remove_dir_all(folder).unwrap();
    assert_eq!(outcome(project.set("REVISION", "main").build("--python 3.11 --offline")), (0, 20));
    assert_eq!(outcome(project.set("REVISION", first).build(resume)), (0, 10));
    assert_eq!(project.build(resume).column("status"), ["skipped"]);
}

#[test]
fn its_build_follows_any_variable_and_is_mended_when_the_cache_is_damaged() {
    let mut project = with_tiny("path: ../tiny");
    project.replace(
        "../tiny/sub/CMakeLists.txt",
        "SCALE=${SCALE}",
        "SCALE=${SCALE}$ENV{${PROJECT_NAME}_DIGIT}",
    );
    assert_eq!(outcome(project.build("--python 3.11 --no-test")), (1, 10));
    assert_eq!(outcome(project.set("GITHUB_RUN_ID", "2").build("--python 3.11 --no-test")), (0, 10));
    assert_eq!(outcome(project.set("tiny_DIGIT", "2").build("--python 3.11 --no-test")), (1, 120));
    let files = walkdir::WalkDir::new(project.home.path().join("cache/third-party")).into_iter().flatten();
    files
        .filter(|it| it.file_name() == "libtiny.a")
        .for_each(|it| fs_err::write(it.path(), "!<arch>\n").unwrap());
    assert_eq!(outcome(project.build("--python 3.11 --no-test")), (1, 120));
}
