//! The copy that the backend builds in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use whlfactory::stamp::Stamp;

use super::{BOTH, scripted, with_setup_py};
use crate::harness::{Process, evaluate, member, payload, write};

fn git(folder: &Path, arguments: &str) {
    let settings = "-c user.name=a -c user.email=a@example.org -c protocol.file.allow=always";
    let words = shlex::split(&format!("{settings} {arguments}")).unwrap();
    Process::new("git").args(words).current_dir(folder).output().unwrap();
}

fn commit(folder: &Path) {
    for it in ["init -q", "add -A", "commit -qm first", "tag 2.5"] {
        git(folder, it);
    }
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
    for path in stale.iter() {
        project.write(path, "");
    }
    project
        .write("src/sample/__init__.py", "")
        .write("src/data.whl", "")
        .write("src/sample/v.egg-info/a", "");
    project.write("build/libcore.a", "").write("src/cmake/CMakeCache.txt", "");
    project.append(
        "steps.py",
        "assert os.listdir('build') == ['libcore.a'] and os.environ['PWD'] == os.getcwd()",
    );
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
fn a_build_in_a_neighbour_works_in_a_copy_of_it() {
    let project = scripted(
        "sh(f'cd ../core && (test -e a.o || cc -DN={MINOR} -c a.c)')\nsh('mkdir out; cp ../core/a.o out')",
    );
    write(&project.home.path().join("core/a.c"), "int n = N;");
    assert_eq!(project.build(&format!("{BOTH} --no-test")).column("compiled"), [1, 1]);
    assert!(!project.home.path().join("core/a.o").exists());
}

#[test]
fn what_a_cell_writes_through_a_link_reaches_neither_the_user_nor_the_next_cell() {
    let project = scripted("sh(f'echo {MINOR} >> linked/a.txt; mkdir out; cp linked/a.txt out')");
    let elsewhere = crate::harness::scratch();
    write(&elsewhere.path().join("a.txt"), "0 ");
    std::os::unix::fs::symlink(elsewhere.path(), project.root.join("linked")).unwrap();
    let wheels = project.build(&format!("{BOTH} --no-test")).wheels();
    assert_eq!([member(&wheels[0], "a.txt"), member(&wheels[1], "a.txt")], ["0 11\n", "0 12\n"]);
    assert_eq!(fs_err::read_to_string(elsewhere.path().join("a.txt")).unwrap(), "0 ");
}

#[test]
fn a_build_folder_that_a_setting_puts_outside_the_copy_is_each_cells_own() {
    let project = scripted(
        r#"import json, subprocess
cargo = json.loads(subprocess.check_output('cargo metadata --no-deps --format-version 1'.split()))
folders = cargo['target_directory'], cargo['build_directory'], os.environ['SKBUILD_BUILD_DIR'], settings['build-dir']
for number, folder in enumerate(folders):
    sh(f'mkdir -p out "{folder}"; echo {MINOR} >> "{folder}/{number}"; cat "{folder}/{number}" >> out/seen.txt')
write('out/inside.txt', settings['builddir'])"#,
    );
    let elsewhere = crate::harness::scratch();
    let outside = elsewhere.path().display();
    let configuration = format!("[build]\ntarget-dir = '{outside}/a'\nbuild-dir = '{outside}/b'");
    project.write(".cargo/config.toml", &configuration).write("src/lib.rs", "");
    project.write("Cargo.toml", "package.name = 'sample'");
    project.append("pyproject.toml", &format!("\n[tool.scikit-build]\nbuild-dir = '{outside}/c'"));
    let run = project.build(&format!("{BOTH} --no-test -C 'build-dir={outside}/d' -C builddir=mine"));
    assert_eq!(member(&run.wheels()[1], "seen.txt"), "12\n".repeat(4));
    assert_eq!(member(&run.wheels()[1], "inside.txt"), "mine");
    assert_eq!(fs_err::read_dir(elsewhere.path()).unwrap().count(), 0);
}

#[test]
fn the_output_folder_is_seen_and_watched_without_the_wheels_in_it() {
    let project = scripted("sh('cp -r dist out')");
    project.write("dist/bundle.js", "old");
    let arguments = format!("{BOTH} --lanes 1 --no-test --resume");
    assert_eq!(payload(&project.build(&arguments).wheels()[1]), ["bundle.js"]);
    assert_eq!(project.build(&arguments).column("status"), ["skipped"; 2]);
    let wheels = project.write("dist/bundle.js", "new").build(&arguments).wheels();
    assert_eq!(payload(&wheels[0]), ["bundle.js"]);
    assert_eq!(member(&wheels[0], "bundle.js"), "new");
}

#[test]
fn the_copy_is_outside_the_project_leaves_no_trace_in_the_wheel_and_goes_after_the_run() {
    let mut project = scripted(
        "module()
assert not os.getcwd().startswith(os.environ['ORIGINAL'])
os.makedirs('download/read-only')
os.chmod('download', 0o555)",
    );
    project.set("ORIGINAL", project.root.clone());
    let first = project.build("--python 3.11 --no-test").column("sha256");
    let cache = project.home.path().join("another cache");
    project.set("WHLFACTORY_CACHE_DIR", &cache);
    assert_eq!(project.build("--python 3.11 --no-test").column("sha256"), first);
    assert!(!stamps(&cache).keys().any(|path| path.ends_with("steps.py")));
}

#[test]
fn a_search_folder_in_the_project_is_searched_in_the_copy() {
    let project = scripted(
        "write('extra.c', 'int extra(void) { return 1; }')
sh('cc -shared -fPIC extra.c -o libextra.so && mv libextra.so core')
module(more='-Wl,--no-as-needed -Lcore -lextra')",
    );
    let run = project.write("whlfactory.yaml", "runtime: {search: [core]}").build("--python 3.11");
    assert_eq!(evaluate(&run.wheels()[0], "3.11", "import sample; print(sample.answer)"), "42");
}

#[test]
fn large_ignored_data_is_copied_and_watched_only_for_a_build_that_reads_it() {
    let project = scripted("write('out/size.txt', os.lstat('data/large').st_size)");
    project.write(".gitignore", "data\nbuild\ndist");
    commit(&project.root);
    project.write("data/labels/a.txt", "old");
    let size = 65 << 20;
    fs_err::File::create(project.root.join("data/large")).unwrap().set_len(size).unwrap();
    let build = || project.build("--python 3.12 --no-test --resume").wheels().remove(0);
    assert!(member(&build(), "size.txt").parse::<u64>().unwrap() < size);

    project.write(
        "steps.py",
        "sh('mkdir out; cat data/labels/* > out/all.txt; echo more >> data/labels/a.txt')",
    );
    assert_eq!(member(&build(), "all.txt"), "old");
    assert_eq!(project.read("data/labels/a.txt"), "old");
    project.write("data/labels/b.txt", " new");
    assert_eq!(member(&build(), "all.txt"), "old new");
}

mod needs_time {
    use super::*;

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
    fn setuptools_builds_in_a_folder_whose_name_it_would_expand() {
        let mut project = with_setup_py("", "");
        let renamed = project.root.with_file_name("a$b{c}");
        fs_err::rename(&project.root, &renamed).unwrap();
        project.root = renamed;
        assert_eq!(project.build("--python 3.12").column("test"), ["passed"]);
    }
}
