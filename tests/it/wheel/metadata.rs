//! Our metadata beside what scikit-build-core and setuptools write.

use std::collections::BTreeMap;
use std::path::PathBuf;

use whlfactory::contents::Contents;
use whlfactory::error::{Kind, Result};
use whlfactory::jobs::Jobs;
use whlfactory::wheel::Metadata;

use crate::harness::packing::{Yard, members, python};
use crate::harness::{Process, judge, tool, twine_check};

const RICH: &str = r#"
[project]
name = "My.Pkg--x"
version = "1.0-RC1+CU128"
description = "Fast, naïve things"
readme = "README.md"
requires-python = ">= 3.8, <4"
license = "(mit or Apache-2.0 with llvm-exception)  AND licenseref-Mine AND GPL-2.0+"
license-files = ["third/LICENSE", "LICEN[CS]E*", "third/**/*.txt"]
keywords = ["b", "a c"]
authors = [{ name = "Müller, José", email = "j@example.org" }, { name = "Solo" }, { email = "x@example.org" }]
maintainers = [{ name = 'A "B" C', email = "a@example.org" }, { name = "Zoë", email = "z@example.org" }]
classifiers = ["Programming Language :: Python", "Programming Language :: C++"]
dependencies = [
    "NumPy (>=1.20, <3,!=1.25.*)",
    "A_b [z,Y_a] ; (os.name=='a')",
    "c @ https://example.org/c.zip ;((os_name=='a' or 'b' not  in sys_platform)) and python_version<'3.12'",
]
import-names = ["ns.pkg", "_pkg ; private"]
import-namespaces = ["ns"]
urls = { Source = "https://example.org/s", "Bug Tracker" = "https://example.org/b" }
scripts = { z = "pkg:z", a = "pkg.cli:main" }
gui-scripts = { g = "pkg:g" }
entry-points = { "z.plugins" = { "one two" = "pkg" }, empty = {}, a = { b = "pkg:b" } }

[project.optional-dependencies]
Test_X = ["pytest>=7; os_name=='posix' or os_name=='nt'", "d; os_name=='a' and (os_name=='b' or os_name=='c')"]
all = ["my-pkg-x[Test_X]"]
none = []
"#;

fn project(pyproject: &str) -> Yard {
    let yard = Yard::new();
    yard.file("pyproject.toml", pyproject);
    yard.file("README.md", "# Títle\r\n\r\nFrom here on\r\n");
    for file in ["LICENSE", "NOTICE.md", "third/LICENSE", "third/a/b.txt", "third/a-b.txt", "terms"] {
        yard.file(file, format!("Terms of {file}\n\n  Name: indented\n"));
    }
    yard
}

fn ours(yard: &Yard, fallback: Option<&[String]>) -> Result<Metadata> {
    let table: toml::Table = fs_err::read_to_string(yard.path("pyproject.toml")).unwrap().parse().unwrap();
    Metadata::from_project(table["project"].as_table().unwrap(), &yard.path(""), fallback)
}

/// The dist-info folder that a real backend prepares.
fn theirs(yard: &Yard, backend: &str) -> PathBuf {
    fs_err::create_dir(yard.path("out")).unwrap();
    let script = format!("import {backend} as b; print(b.prepare_metadata_for_build_wheel('out'))");
    let run = Process::new(tool("backends/bin/python")).args(["-c", &script]).current_dir(yard.path(""));
    let run = run.env("CMAKE_EXECUTABLE", judge("cmake"));
    yard.path("out").join(run.output().unwrap().lines().last().unwrap())
}

fn pack(yard: &Yard, metadata: &Metadata) -> PathBuf {
    yard.write_as(yard.packer(0, &Jobs::new(1)).draft(Contents::default()), metadata).unwrap()
}

/// Asserts that our wheel has this very dist-info folder, apart from WHEEL and RECORD.
fn assert_ships(yard: &Yard, metadata: &Metadata, dist_info: PathBuf) {
    let files = walkdir::WalkDir::new(dist_info).into_iter().map(|file| file.unwrap().into_path());
    let expected = files.filter(|path| path.is_file()).map(|path| {
        (path.strip_prefix(yard.path("out")).unwrap().display().to_string(), fs_err::read(path).unwrap())
    });
    let [ours, expected] = [members(&pack(yard, metadata)), expected.collect()].map(|files| {
        let files =
            files.into_iter().filter(|(path, _)| !path.ends_with("WHEEL") && !path.ends_with("RECORD"));
        BTreeMap::from_iter(files.map(|(path, bytes)| (path, String::from_utf8(bytes).unwrap())))
    });
    assert_eq!(ours, expected);
}

#[test]
fn what_setuptools_prepares_is_kept_and_its_licences_are_found() {
    let yard = project("");
    yard.file(
        "setup.py",
        "import setuptools\nsetuptools.setup(name='old', version='2.0', py_modules=['old'], license='a\\nb', \
         long_description='From x', python_requires='>=3.6', entry_points={'console_scripts': ['old = old:main']})",
    );
    let dist_info = theirs(&yard, "setuptools.build_meta");
    let read = || Metadata::from_dist_info(&dist_info, &yard.path(""));
    let metadata = read().unwrap();
    assert_eq!(
        (metadata.name(), &*metadata.version(), metadata.requires_python()),
        ("old", "2.0", Some(">=3.6"))
    );
    assert_ships(&yard, &metadata, dist_info.clone());
    fs_err::remove_dir_all(dist_info.join("licenses")).unwrap();
    assert_eq!(read().unwrap(), metadata);
    fs_err::remove_file(yard.path("LICENSE")).unwrap();
    assert!(read().unwrap_err().to_string().contains("LICENSE"));
    yard.file("LICENSE", "Ours");
    fs_err::write(dist_info.join("entry_points.txt"), "[console_scripts]\nold = old:main()\n").unwrap();
    assert!(read().unwrap_err().to_string().contains("is not an entry point"));
}

#[test]
fn a_byte_order_mark_and_a_build_trees_licences_stay_out() {
    let yard =
        project("[project]\nname = 'a'\nversion = '1'\nreadme = 'README.md'\nlicense-files = ['**/LICENSE']");
    let before = ours(&yard, None).unwrap();
    yard.file("README.md", "\u{feff}# Títle\n\nFrom here on\n");
    yard.file("build/tree/.gitignore", "*\n");
    yard.file("build/tree/numpy/LICENSE", "Theirs");
    assert_eq!(ours(&yard, None).unwrap(), before);
}

#[test]
fn bad_tables_are_refused_by_name() {
    for (keys, expected) in [
        ("colour = 1", "unknown key `project.colour`"),
        ("dynamic = ['readme']", "nothing provides readme"),
        ("description = \"two\\nlines\"", "`project.description`"),
        ("keywords = 'a'", "`project.keywords`"),
        ("authors = [{ nom = 'a' }]", "nom"),
        ("authors = [{}]", "needs a `name`"),
        ("urls.a = \"b\\nName: c\"", "line break"),
        ("urls.aaaaaaaaaabbbbbbbbbbccccccccccddd = 'b'", "longer than 32"),
        ("license = 'BSD'", "not an SPDX"),
        ("license = { file = 'terms', text = 'a' }", "exactly one"),
        ("license = 'MIT'\nclassifiers = ['License :: OSI Approved']", "remove the classifier"),
        ("license.text = 'a'\nlicense-files = ['LICENSE']", "cannot be combined"),
        ("license-files = ['absent*']", "matches no file"),
        ("license-files = ['../LICENSE']", "outside the project"),
        ("readme = 'absent.md'", "absent.md"),
        ("readme = 'terms'", "content type"),
        ("requires-python = '3.9'", "`project.requires-python`"),
        ("dependencies = ['a b']", "\"a b\" is not a valid requirement"),
        ("optional-dependencies = { a_b = [], a-b = [] }", "second spelling"),
        ("entry-points.console_scripts.a = 'b:c'", "reserved"),
        ("scripts.a = 'module'", "not an entry point"),
        ("import-names = ['a.class']", "not an import name"),
        ("import-names = ['a.b']", "import-namespaces"),
        ("import-names = ['a']\nimport-namespaces = ['a']", "twice"),
    ] {
        let error =
            ours(&project(&format!("[project]\nname = 'a'\nversion = '1'\n{keys}")), None).unwrap_err();
        assert!(error.kind == Kind::Input && error.to_string().contains(expected), "{keys}: {error}");
    }
    assert!(
        ours(&project("[project]\nname = 'a'"), None).unwrap_err().message.contains("version` is missing")
    );
}

mod needs_time {
    use super::*;

    #[test]
    fn a_rich_project_matches_scikit_build_core_and_passes_the_judges() {
        let yard = project(RICH);
        let (metadata, dist_info) = (ours(&yard, None).unwrap(), theirs(&yard, "scikit_build_core.build"));
        assert_ships(&yard, &metadata, dist_info.clone());
        assert_ships(&yard, &Metadata::from_dist_info(&dist_info, &yard.path("")).unwrap(), dist_info);
        assert_eq!(
            serde_json::from_str::<Metadata>(&serde_json::to_string(&metadata).unwrap()).unwrap(),
            metadata
        );

        let wheel = pack(&yard, &metadata);
        let script = "
import sys, zipfile, email.utils, packaging.metadata
text = zipfile.ZipFile(sys.argv[1]).read('my_pkg_x-1.0rc1+cu128.dist-info/METADATA')
m = packaging.metadata.Metadata.from_email(text, validate=True)
print(m.name, email.utils.getaddresses([m.author_email])[0][0], repr(m.description), m.license_files[-1])";
        assert_eq!(
            python(script, &wheel),
            "My.Pkg--x Müller, José '# Títle\\n\\nFrom here on\\n' third/a-b.txt\n"
        );
        twine_check(&wheel);
        yard.install(&wheel);
    }

    #[test]
    fn older_styles_match_scikit_build_core() {
        for (keys, minimum, fallback) in [
            ("", None, None),
            ("license = 'MIT'\nlicense-files = ['third/LICENSE']", None, None),
            (
                "license.file = 'terms'\nreadme = { text = 'Hi', content-type = 'text/plain' }",
                Some("0.10"),
                None,
            ),
            ("license.file = 'terms'\nimport-names = []", Some("1.0"), Some("third/*")),
            ("license.text = 'BSD'\nrequires-python = ''", Some("0.4"), None),
        ] {
            let settings = [
                minimum.map(|version| format!("minimum-version = '{version}'\n")),
                fallback.map(|glob| format!("wheel.license-files = ['{glob}']\n")),
            ];
            let settings: String = settings.into_iter().flatten().collect();
            let yard = project(&format!(
                "[project]\nname = 'A.b'\nversion = '1.01'\n{keys}\n[tool.scikit-build]\n{settings}"
            ));
            let mut metadata = ours(&yard, fallback.map(|glob| vec![glob.to_owned()]).as_deref()).unwrap();
            if let Some(version) = minimum {
                metadata.follow_minimum_version(version).unwrap();
            }
            assert_ships(&yard, &metadata, theirs(&yard, "scikit_build_core.build"));
        }
    }
}
