//! Archives, RECORD, metadata, whole sets, and PyPI's rules.

use crate::harness::forged::Forged;
use crate::harness::{Process, Project, Run, judge, tool};

fn demo() -> Forged {
    Forged::pure("demo-1.0")
}

/// Verifies a sound wheel after some Python has changed the file `path`.
fn after(python: &str, flags: &str) -> Run {
    let project = Project::empty();
    let prelude = "import os, struct, sys, zipfile\npath = sys.argv[1]\ndata = open(path, 'rb').read()\n\
        def save(data): open(path, 'wb').write(data)\n\
        def add(name, text='', method=0):\n with zipfile.ZipFile(path, 'a', method) as it: it.writestr(name, text)\n";
    let script = Process::new(judge("python")).arg("-c").arg(format!("{prelude}{python}"));
    script.arg(demo().write(&project.root)).output().unwrap();
    project.run(&format!("verify . {flags}"))
}

#[test]
fn a_spoilt_archive_is_a_finding() {
    let offset = "info = zipfile.ZipInfo('a'); info.extra = struct.pack('<HH3Q', 1, 24, 0, 0, 0); add(info)";
    for (change, finding) in [
        ("save(data[:-30])", "truncated or damaged"),
        ("save(b'')", "truncated or damaged"),
        ("save(data.replace(b'VERSION', b'VERSIOM'))", "demo/__init__.py: Invalid checksum"),
        ("save(data.replace(b'METADATA', b'METADATE', 1))", "filename mismatch"),
        ("save(data + b'more')", "trailing or leading data"),
        ("save(b'more' + data)", "trailing or leading data"),
        ("add('demo/__init__.py')", "duplicate member, demo/__init__.py"),
        ("add('../up.py')", "not a place inside the wheel"),
        ("add('a\\x1b[2J')", "control character"),
        ("add('a', 'text', zipfile.ZIP_BZIP2)", "not stored or deflate"),
        ("add('demo/late.py')", "demo/late.py is not in RECORD"),
        (offset, "ZIP64 offset"),
        ("os.rename(path, path.replace('1.0', '1.1'))", "it has demo-1.0.dist-info"),
        ("os.rename(path, path.replace('py3-none', 'cp312-cp312'))", "not those in WHEEL"),
        ("os.rename(path, path.replace('-none', ''))", "not a wheel's name"),
    ] {
        let run = after(change, "").exits(1).says(finding).says("hint: ");
        assert!(run.stdout.is_empty() && !run.stderr.contains('\x1b'));
    }
}

#[test]
fn an_enormous_archive_is_not_read() {
    let claim =
        "at = data.index(b'PK\\1\\2') + 24; save(data[:at] + struct.pack('<I', 4 * 10**9) + data[at + 4:])";
    after(claim, "").exits(1).says("too large to check").says("would unpack to 3.7 GiB");
    after("os.truncate(path, 1 << 40)", "").exits(1).says("truncated or damaged");
    let count = "entry = b'PK\\1\\2' + bytes(42); count = 300000\n\
        end = struct.pack('<4sQ2H2I4Q', b'PK\\6\\6', 44, 45, 45, 0, 0, count, count, 46 * count, 0)\n\
        save(entry * count + end + struct.pack('<4sIQI', b'PK\\6\\7', 0, 46 * count, 1) \
        + b'PK\\5\\6' + bytes(4) + b'\\xff' * 12 + bytes(2))";
    after(count, "").exits(1).says("it has 300000 members");
    demo().field(&"a: b\n".repeat(2 << 20)).verify("").exits(1).says("METADATA is 10.0 MiB");
}

#[test]
fn record_covers_the_contents_exactly() {
    demo().with("demo/é, \"x\".txt", "").verify("--for pypi").exits(0).has_no_warning();
    for (wheel, finding) in [
        (demo().recorded().with("demo/__init__.py", "VERSION = '6.6'"), "has another hash"),
        (demo().recorded().without("__init__"), "demo/__init__.py is in RECORD, and not in the archive"),
        (demo().with("@RECORD", "demo/__init__.py,md5=x,1"), "demo/__init__.py has no SHA-256"),
        (demo(), "RECORD is missing"),
    ] {
        let project = Project::empty();
        wheel.write_as_it_is(&project.root);
        project.run("verify .").exits(1).says(finding);
    }
}

#[test]
fn metadata_agrees_with_the_format_and_the_name() {
    for (wheel, finding) in [
        (demo().field("Version: 2"), "another name or version: demo 2"),
        (demo().field("Requires-Dist: a b"), "a b is not a requirement"),
        (demo().field("Requires-Python: 3"), "not a version specifier"),
        (demo().field("Requires-Python: >=3.9").tagged("cp38-cp38-win32"), "shuts out cp38"),
        (demo().with("@WHEEL", "Wheel-Version: 2.0\nTag: py3-none-any"), "Wheel-Version is 2.0"),
        (demo().with("other-1.dist-info/METADATA", ""), "one dist-info folder"),
        (demo().with("demo/__INIT__.py", ""), "differ only in case"),
        (demo().with("demo", ""), "need the same name"),
        (demo().with("demo-1.0.data/bin/tool", ""), "is in none of"),
    ] {
        wheel.verify("").exits(1).says(finding);
    }
}

#[test]
fn a_project_has_one_version_whatever_its_labels() {
    let project = Project::empty();
    project.run("verify .").exits(2).says("no wheel in .");
    project.run("verify absent").exits(2).says("absent");
    for stem in ["demo-1.0+cpu", "demo-1.0+cu129", "other-2.0"] {
        Forged::pure(stem).write(&project.root);
    }
    assert_eq!(project.build("verify .").wheels().len(), 3);
    Forged::pure("demo-1.1+cpu").write(&project.root);
    project.run("verify .").exits(1).says("demo has more than one version").says("1.1: demo-1.1+cpu");
}

#[test]
fn our_own_wheels_pass_and_a_recipe_tells_what_is_missing() {
    let project = Project::lean("python: ['3.11', '3.12']\nruntime: {external: [libown]}");
    let wheel = project.build("--python 3.12 --no-test").wheels().remove(0);
    project.build("verify dist --for pypi").has_no_warning();
    project.run("verify dist --recipe .").exits(1).says("cells are missing").says("3.11");
    project.run("verify dist --recipe absent.yaml").exits(2);
    project.replace("whlfactory.yaml", "'3.11', ", "");

    let patched = |flags: [&str; 2]| {
        let forged = Forged::copy_of(&wheel);
        let name = forged.members.keys().find(|name| name.ends_with(".so")).unwrap().clone();
        let file = project.home.path().join("module");
        fs_err::write(&file, &forged.members[&name]).unwrap();
        Process::new(judge("patchelf")).args(flags).arg(&file).output().unwrap();
        forged.with(&name, fs_err::read(file).unwrap()).write(&project.root.join("patched"));
    };
    patched(["--add-needed", "libown.so.1"]);
    project.run("verify patched").exits(1).says("needs libown.so.1");
    project.build("verify patched --recipe whlfactory.yaml").has_no_warning();
    patched(["--set-rpath", "/opt/build/lib"]);
    project.run("verify patched").exits(1).says("build machine").says("searches /opt/build/lib");
}

#[test]
fn a_wheel_counts_for_one_flavour_and_gaps_and_doubles_are_told() {
    let project = Project::lean("python: [3.12]\nflavours: {mkl: , cpu-mkl: , extra: {optional: true}}");
    let dist = project.write("dist/notes.txt", "").root.join("dist");
    let forge = |label: &str, tag: &str| {
        Forged::new(&format!("sample-1.0+{label}"), &format!("{tag}-linux_x86_64")).write(&dist)
    };
    forge("cpu.mkl", "cp312-none");
    project.run("verify dist --recipe .").exits(1).says("linux_x86_64-mkl for Python 3.12");
    forge("mkl", "cp312-cp312");
    project.build("verify dist --recipe .").says("linux_x86_64-extra");
    forge("mkl", "cp39-abi3");
    project.append("whlfactory.yaml", "project: {version: '1.1'}");
    project.run("verify dist --recipe .").exits(1).says("either of two wheels").says("version is 1.1");
}

mod needs_popular {
    use super::*;

    #[test]
    fn popular_wheels_raise_no_false_alarm() {
        let run = Project::empty().build(&format!("verify '{}'", tool("popular").display()));
        assert_eq!(run.wheels().len(), 24);
        // numba, scipy, torchvision and cryptography have these flaws, and work all the same.
        let warnings =
            ["needs libtbb.so.12", "searches /opt/_internal", "needs libc10.so", "needs macOS 10.13"];
        let run = warnings.into_iter().fold(run, Run::says);
        assert_eq!(run.stderr.matches("warning:").count(), 5, "{}", run.stderr);
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn pypi_refuses_more_and_each_refusal_has_a_cure() {
        for (wheel, flags, refusal, cure) in [
            (Forged::pure("demo-1.0+cu129"), "", "a local version", "`wheel.name`"),
            (demo().tagged("py3-none-linux_x86_64"), "", "linux_x86_64", "--manylinux"),
            (demo().with("big", vec![0; 101 << 20]), "", "a file over 100.0 MiB", "`runtime.depend`"),
            (demo(), "--size-limit 100", "a file over 100 B", "--size-limit"),
            (Forged::pure("De.Mo-1.0"), "", "not normalised", "de_mo-1.0-py3-none-any.whl"),
            (demo().field("Requires-Dist: a @ https://u:pw@a.test/a.zip"), "", "on a URL\n  a\n", "by name"),
            (demo().tagged("py3-none-macosx_13_3_arm64"), "", "macosx_13_3_arm64", "minor version must be 0"),
            (
                demo().field(&format!("Project-URL: {:a>33}, https://a.test", "")),
                "",
                "label",
                "[project.urls]",
            ),
            (demo().field("Author-email: maria at example.org"), "", "email address", "`authors`"),
            (demo().with("@entry_points.txt", "[console_scripts]\na+b = demo:main"), "", "script", "letters"),
            (demo().field("Metadata-Version: 2.0"), "", "Metadata-Version", "2.1"),
            (Forged::pure("demo-1.0.1.dev0+g0f12718"), "", "local version", "clean checkout of a tag"),
            (demo().field("License-File: COPYING"), "", "COPYING", "`license-files`"),
            (demo().field("Classifier: Private :: Do Not Upload"), "", "private", "`classifiers`"),
            (demo().field("Classifier: Natural Language :: Ukranian"), "", "retired", "`classifiers`"),
            (
                demo().field("License: MIT").field("License-Expression: MIT"),
                "",
                "License beside",
                "`license`",
            ),
            (demo().field(&format!("Summary: {:513}.", "a")), "", "summary", "`description`"),
        ] {
            wheel.clone().verify("").exits(0);
            wheel
                .verify(&format!("--for pypi {flags}"))
                .exits(1)
                .says("PyPI refuses")
                .says(refusal)
                .says(cure);
        }
        let streamed = "import io\nclass Pipe(io.FileIO):\n def seek(*_): raise OSError\n\
        old = zipfile.ZipFile(io.BytesIO(data))\nwith zipfile.ZipFile(Pipe(path, 'w'), 'w') as new:\n \
        for name in old.namelist(): new.writestr(name, old.read(name))";
        after(streamed, "").exits(0);
        after(streamed, "--for pypi").exits(1).says("data descriptors");
        after("add('zeros', bytes(65 << 20), 8)", "--for pypi").exits(1).says("over 50 times the archive");
    }
}
