//! Source distributions beside the wheels of a release.

use flate2::write::GzEncoder;

use crate::harness::Project;
use crate::harness::forged::Forged;

const PKG_INFO: &str = "Metadata-Version: 2.4\nName: demo\nVersion: 1.0\nRequires-Python: >=3.9\n";

/// Writes `dist/STEM.tar.gz`, beside a wheel of demo 1.0.
pub fn release(stem: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::empty();
    Forged::pure("demo-1.0").write(&project.root.join("dist"));
    let file = fs_err::File::create(project.root.join(format!("dist/{stem}.tar.gz"))).unwrap();
    let mut archive = tar::Builder::new(GzEncoder::new(file, Default::default()));
    for (name, text) in files {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        header.set_cksum();
        archive.append(&header, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap();
    project
}

pub const SOUND: [(&str, &str); 2] = [("demo-1.0/PKG-INFO", PKG_INFO), ("demo-1.0/pyproject.toml", "")];

#[test]
fn each_fault_of_an_sdist_is_a_finding() {
    release("demo-1.0", &SOUND).build("verify dist --for pypi").says("1 wheel and 1 sdist: 0 findings");
    let other = PKG_INFO.replace("1.0", "0.9");
    for (stem, files, finding) in [
        ("demo-1.0", &SOUND[..1], "neither pyproject.toml nor setup.py"),
        ("demo-1.0", &SOUND[1..], "no PKG-INFO"),
        ("demo-1.0", &[SOUND[0], SOUND[1], ("demo-1.0/../../out", "")], "lead out of its folder"),
        ("demo-1.0", &[SOUND[1], ("demo-1.0/PKG-INFO", &other)], "another name or version"),
        ("demo-0.9", &SOUND, "its own name and version"),
        ("demo-0.9", &[("demo-0.9/PKG-INFO", &other), ("demo-0.9/setup.py", "")], "0.9"),
        ("Demo-1.0", &SOUND, "not normalised"),
    ] {
        release(stem, files).run("verify dist --for pypi").exits(1).says(finding);
    }
    let junk = release("demo-1.0", &SOUND);
    junk.write("dist/demo-1.0.tar.gz", "junk").run("verify dist").exits(1).says("no whole .tar.gz");
    junk.run("index dist -o site").exits(1).says("demo-1.0.tar.gz");
}

#[test]
fn an_archive_of_another_form_is_named_and_left_out() {
    let project = release("demo-1.0", &SOUND);
    project.write("dist/demo-1.0.sdk.zip", "").build("verify dist").has_no_warning();
    project.write("dist/demo-0.9.zip", "").write("dist/demo-0.8.tar.bz2", "");
    for command in ["verify dist", "index dist -o site"] {
        let run = project.build(command).says("are left out").says("demo-0.9.zip").says("demo-0.8.tar.bz2");
        assert!(!run.stdout.contains("demo-0"));
    }
}

#[test]
fn the_index_lists_an_sdist_with_its_pythons() {
    let project = release("demo-1.0", &SOUND);
    for _ in 0..2 {
        assert_eq!(project.build("index dist -o site").wheels().len(), 2);
    }
    let page = project.read("site/demo/index.html");
    let line = page.lines().find(|line| line.contains("demo-1.0.tar.gz#sha256=")).unwrap();
    assert!(line.contains("&gt;=3.9") && !line.contains("metadata"), "{line}");
}
