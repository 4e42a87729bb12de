//! An sdist's wheel comes from the archive alone, whatever earlier runs left in the cache.

use crate::harness::{Project, member};

#[test]
fn what_a_build_writes_into_the_sources_does_not_reach_the_next_run() {
    let project =
        Project::sample("prepare: [\"sh -c 'echo n = 1 >> src/sample/made.py'\"]\ntest: {skip: true}");
    let sdist = project.home.path().join("sample-1.tar.gz");
    let gzip = flate2::write::GzEncoder::new(fs_err::File::create(&sdist).unwrap(), Default::default());
    let mut archive = tar::Builder::new(gzip);
    archive.append_dir_all("sample-1", &project.root).unwrap();
    archive.into_inner().unwrap().finish().unwrap();
    let build = |flags: &str| project.build(&format!("'{}' --python 3.11 {flags}", sdist.display()));
    let wheel = build("").wheels().remove(0);
    let first = fs_err::read(&wheel).unwrap();
    assert_eq!(member(&wheel, "made.py"), "n = 1\n");

    let cached = walkdir::WalkDir::new(project.home.path().join("cache")).into_iter().flatten();
    let mut cached = cached.map(walkdir::DirEntry::into_path);
    let package = cached.find(|path| path.ends_with("source/src/sample")).unwrap();
    fs_err::write(package.join("__init__.py"), "").unwrap();
    fs_err::write(package.join("added.py"), "").unwrap();
    fs_err::remove_file(&wheel).unwrap();
    assert_eq!(build("--resume").column("compiled"), [0]);
    assert!(fs_err::read(&wheel).unwrap() == first);
}
