//! Projects written for maturin, with maturin itself as the judge.

use std::collections::BTreeSet;
use std::path::Path;

use super::module;
use crate::harness::{Process, Project, evaluate, member, members, python, tool};

const SYSTEM: &str = "[build-system]\nrequires = ['maturin>=1']\nbuild-backend = 'maturin'\n";

/// Has the same name, files and metadata as maturin's wheel for 3.12, up to what docs/backends.md lists.
#[track_caller]
fn assert_as_maturin(ours: &Path, source: &Path) {
    let out = tempfile::tempdir().unwrap();
    let maturin = Process::new(tool("maturin/bin/maturin")).args(["build", "--interpreter"]);
    // The judge may keep its dependencies from run to run.
    let maturin = maturin.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("maturin"));
    maturin.arg(python("3.12").executable).arg("--out").arg(out.path()).current_dir(source).output().unwrap();
    let theirs = fs_err::read_dir(out.path()).unwrap().next().unwrap().unwrap().path();
    let outline = |wheel: &Path| {
        let name = wheel.file_name().unwrap().to_str().unwrap().rsplit_once('-').unwrap().0.to_owned();
        let files = Vec::from_iter(members(wheel).into_keys().filter(|path| !path.contains("/sboms/")));
        let metadata = member(wheel, "/METADATA");
        let (head, readme) = metadata.split_once("\n\n").unwrap_or((&metadata, ""));
        let differs = |line: &&str| {
            ["Metadata-Version", "Home-Page", "Author:", "Classifier: License"]
                .iter()
                .any(|field| line.starts_with(field))
        };
        let fields =
            head.lines().filter(|line| !differs(line)).map(|line| line.to_lowercase().replace(' ', ""));
        let fields = fields.map(|line| line.split(";charset").next().unwrap().to_owned());
        (name, files, BTreeSet::from_iter(fields), readme.trim().to_owned())
    };
    assert_eq!(outline(ours), outline(&theirs));
}

#[test]
fn mixed_and_pure_layouts_give_maturins_files_and_metadata() {
    let project = module("0.30");
    fs_err::remove_file(project.root.join("whlfactory.yaml")).unwrap();
    let inherited = "version.workspace = true\ndescription = 'A sample'\nauthors = ['Ann Lee <ann@example.org>']\n\
        keywords = ['a', 'b']\nlicense = 'MIT OR Apache-2.0'\nrepository = 'https://example.org/sample'";
    let table = "[project]\nname = 'sample'\ndependencies = ['six']\nrepository = 'stray'\n\
        dynamic = ['version', 'description', 'authors', 'keywords', 'license', 'readme', 'urls']\n";
    let settings = "[tool.maturin]\nmodule-name = 'sample._native'\npython-source = 'python'\nprofile = 'dev'\n\
        python-packages = ['helper']\nfeatures = ['pyo3-ffi/extension-module']\n\
        include = ['sample/*.gen', 'notes/**/*', {path = 'build.rs', format = 'sdist'}, 'absent/*']\n\
        exclude = ['python/sample/old.py', 'sample/older.py', '*.tmp']";
    project
        .replace("Cargo.toml", "version = '1.0.0'", inherited)
        .append("Cargo.toml", "[workspace.package]\nversion = '2.1.0-rc.1'")
        .write("pyproject.toml", &format!("{SYSTEM}{table}{settings}"))
        .write(".gitignore", "*.gen\n*.log");
    let files = "README.md LICENSE notes/a/b.txt notes/c.tmp python/helper/__init__.py python/sample/kept.gen \
        python/sample/ignored.log python/sample/old.py python/sample/older.py sample._native.data/scripts/tool .git/HEAD";
    files.split(' ').for_each(|name| _ = project.write(name, "# text"));
    let run = project.build("--python 3.12");
    assert_eq!(run.names(), ["sample-2.1.0rc1-cp312-cp312"]);
    assert_as_maturin(&run.wheels()[0], &project.root);

    project
        .replace("Cargo.toml", "[lib]", "[lib]\nname = '_native'")
        .write("pyproject.toml", &format!("{SYSTEM}[tool.maturin]\nprofile = 'dev'"))
        .write("_native.pyi", "answer: int");
    fs_err::remove_file(project.root.join("LICENSE")).unwrap();
    let wheel = &project.build("--python 3.12 --resume").wheels()[0];
    assert_eq!(
        evaluate(wheel, "3.12", "import _native; print(_native.__doc__, _native.answer)"),
        "Its text. 42"
    );
    assert_eq!(member(wheel, "__init__.pyi"), "answer: int");
    assert_as_maturin(wheel, &project.root);
}

#[test]
fn keys_that_would_change_the_wheel_are_refused() {
    for (key, message) in [
        ("compatibility = 'manylinux2014'", "wheel.platform-tag"),
        ("bindings = 'cffi'", "only PyO3"),
        ("rustc-args = ['-O']", "`tool.maturin.rustc-args`"),
        ("include = [{path = 'a', from = 'out-dir', to = 'b'}]", "`stage` rule"),
        ("python-source = 'absent'", "is no folder"),
    ] {
        let project = module("0.30");
        project.write("pyproject.toml", &format!("{SYSTEM}[tool.maturin]\nsdist-generator = 'git'\n{key}"));
        project.run("plan --python 3.12").exits(2).says(message);
    }
}

#[test]
#[ignore = "heavy: tests/run --heavy"]
fn real_sdists() {
    for (name, call) in [
        ("rpds_py-0.27.1", "import rpds; print(rpds.HashTrieMap(a=7)['a'])"),
        ("jellyfish-1.3.0", "import jellyfish; print(jellyfish.levenshtein_distance('', 'a' * 7))"),
        ("fastuuid-0.14.0", "import fastuuid; print(fastuuid.uuid7().version)"),
        ("jiter-0.10.0", "import jiter; print(jiter.from_json(b'[7]')[0])"),
    ] {
        let (project, sdist) = (Project::empty(), tool(&format!("crates/{name}.tar.gz")));
        let run =
            project.build(&format!("'{}' --python 3.11,3.12 --mode debug", sdist.display())).has_no_warning();
        for (wheel, version) in run.wheels().iter().zip(["3.11", "3.12"]) {
            assert_eq!(evaluate(wheel, version, call), "7");
        }
        Process::new("tar").arg("-xf").arg(&sdist).current_dir(&project.root).output().unwrap();
        assert_as_maturin(&run.wheels()[1], &project.root.join(name));
    }
}
