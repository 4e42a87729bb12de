//! The copy that the backend builds in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use whlfactory::process::Process;
use whlfactory::stamp::Stamp;

use super::{BOTH, scripted};
use crate::harness::{member, payload, write};

fn git(folder: &Path, arguments: &str) {
    let settings = "-c user.name=a -c user.email=a@example.org -c protocol.file.allow=always";
    let words = shlex::split(&format!("{settings} {arguments}")).unwrap();
    Process::new("git").args(words).current_dir(folder).output().unwrap();
}

fn commit(folder: &Path) {
    ["init -q", "add -A", "commit -qm first", "tag 2.5"].iter().for_each(|it| git(folder, it));
}

fn stamps(folder: &Path) -> BTreeMap<PathBuf, Option<Stamp>> {
    let entries = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    entries.map(|path| (path.clone(), Stamp::of(&path))).collect()
}

const FROM_GIT: &str = "version = sh('git describe --tags --dirty=+dirty')
sh('git diff-index --quiet HEAD || test ' + version + ' != 2.5')
write('out/a.txt', open('../common/a.txt').read() + open('../third/b.txt').read())
sh('git tag made-by-the-build; echo edited >> ../common/a.txt; echo edited >> steps.py')";

#[test]
fn the_users_folder_is_not_written_to_and_no_cell_sees_anothers_files() {
    let project = scripted(
        "write(f'src/made_by_{MINOR}.py', '')\nsh('cp -r src out; echo >> core/first.c; rm steps.py')",
    );
    let stale = ["src/sample/_native.cpython-311-x86_64-linux-gnu.so", "src/a.egg-info/SOURCES.txt"];
    stale.iter().for_each(|path| _ = project.write(path, ""));
    project
        .write("src/sample/__init__.py", "")
        .write("src/data.whl", "")
        .write("src/sample/v.egg-info/a", "");
    project.write("build/libcore.a", "").write("src/cmake/CMakeCache.txt", "").write("src/cmake/a", "");
    project.append("steps.py", "assert not os.path.exists('build')");
    let before = stamps(&project.root);
    let run = project.build(&format!("{BOTH} --build-dir ../trees -o ../dist")).says("as an earlier build's");
    assert_eq!(stamps(&project.root), before);
    assert_eq!(
        payload(&run.wheels()[0]),
        ["data.whl", "made_by_11.py", "sample/__init__.py", "sample/v.egg-info/a"]
    );
    assert_eq!(
        payload(&run.wheels()[1]),
        ["data.whl", "made_by_12.py", "sample/__init__.py", "sample/v.egg-info/a"]
    );
}

#[test]
fn one_folder_of_a_repository_gets_its_version_and_its_neighbours() {
    let project = scripted(FROM_GIT);
    let (top, third) = (project.home.path().join("top"), project.home.path().join("third"));
    write(&third.join("b.txt"), "b");
    commit(&third);
    write(&top.join("common/a.txt"), "a");
    fs_err::rename(&project.root, top.join("python")).unwrap();
    fs_err::create_dir(&project.root).unwrap();
    std::os::unix::fs::symlink("../../third/b.txt", top.join("python/leaves")).unwrap();
    git(&top, "init -q");
    git(&top, "submodule add -q ../third third");
    commit(&top);
    git(&top, "worktree add -q ../linked");
    git(&top.with_file_name("linked"), "submodule update -q --init");

    let before = stamps(&top);
    let arguments =
        |folder: &str| format!("../{folder}/python {BOTH} --build-dir {folder} --no-test --resume");
    for folder in ["top", "linked"] {
        let run = project.build(&arguments(folder));
        assert_eq!(run.names(), ["sample-2.5-cp311-cp311", "sample-2.5-cp312-cp312"]);
        assert_eq!(member(&run.wheels()[1], "a.txt"), "ab");
    }
    assert_eq!(stamps(&top), before);
    assert_eq!(project.build(&arguments("linked")).column("status"), ["skipped"; 2]);
    write(&top.with_file_name("linked").join("common/new.txt"), "");
    assert_eq!(project.build(&arguments("linked")).column("status"), ["built"; 2]);
    write(&top.with_file_name("linked").join("common/a.txt"), "new ");
    let run = project.build(&arguments("linked"));
    assert_eq!(
        (&*run.names()[0], &*member(&run.wheels()[0], "a.txt")),
        ("sample-2.5+dirty-cp311-cp311", "new b")
    );
}

#[test]
fn files_beside_the_project_are_found_and_watched_without_git() {
    let project = scripted("module('-I../common')");
    let header = project.home.path().join("common/number.h");
    write(&header, "int number = 1;");
    project.append("core/first.c", "#include <number.h>");
    let resume = || project.build(&format!("{BOTH} --resume --no-test")).column("compiled");
    assert_eq!([resume(), resume()], [[3, 1], [0, 0]]);
    write(&header, "int number = 2;");
    assert_eq!(resume(), [1, 0]);
}

#[test]
fn a_build_in_a_neighbour_works_in_a_copy_or_is_refused() {
    let project = scripted(
        "sh(f'cd ../core && (test -e a.o || cc -DN={MINOR} -c a.c)')\nsh('mkdir out; cp ../core/a.o out')",
    );
    write(&project.home.path().join("core/a.c"), "int n = N;");
    project.run(&format!("{BOTH} --no-test")).exits(1).says("core/a.o, outside its copy of the project");
    let run =
        project.append("pyproject.toml", "# It builds ../core too.").build(&format!("{BOTH} --no-test"));
    assert_eq!(run.column("compiled"), [1, 1]);
    assert!(!project.home.path().join("core/a.o").exists());
}

#[test]
fn a_source_that_is_generated_through_a_link_is_refused() {
    let project = scripted("write('linked/a.c', f'int n = {MINOR};')\nsh('cc -c linked/a.c')");
    let elsewhere = crate::harness::scratch();
    std::os::unix::fs::symlink(elsewhere.path(), project.root.join("linked")).unwrap();
    project.run("--python 3.11").exits(1).says("a.c, outside its copy of the project");
}
