//! What needs no compilers: choosing them, failing to fetch them, and the note of a build without them.

use crate::harness::{Project, glibc_in};

#[test]
fn the_plan_shows_the_tag_where_it_is_known() {
    let project = Project::sample("");
    let plan = |flags: &str| project.build(&format!("plan --python 3.12 {flags}")).stdout;
    assert!(!plan("").contains("manylinux"));
    assert!(plan("--manylinux 2.28").contains("sample-1.0-cp312-cp312-manylinux_2_28_x86_64"));
    project.write("whlfactory.yaml", "build: {manylinux: 2_17}");
    assert!(plan("--format json").contains(r#""platform_tag": "manylinux_2_17_x86_64""#));
    assert!(!plan("--manylinux none").contains("manylinux"));
    project.run("--python 3.12 --manylinux 2_5").exits(2).says("2_17, 2_28, 2_34 or none");
    project.run("--python 3.12 --offline").exits(2).says("the cache has no GCC").says("without --offline");
}

mod needs_time {
    use super::*;

    #[test]
    fn without_the_flag_one_line_names_the_systems_that_are_left_out() {
        let project = Project::lean("");
        project.link_c_library();
        assert!(!project.build("--python 3.12 --no-test").stderr.contains("too new"));
        project.append("core/first.c", "#include <dlfcn.h>\nvoid *own(void) { return dlopen(0, RTLD_NOW); }");
        let run = project.build("--python 3.12 --no-test");
        assert_eq!(glibc_in(&run.wheels()[0]), 34);
        run.says(
        "too new to install on RHEL 8, Ubuntu 20.04, Debian 11: to build for those, pass --manylinux 2_28",
    );
        assert!(!project.build("--python 3.12 --no-test --resume").stderr.contains("too new"));
        project.write("whlfactory.yaml", "wheel: {platform-tag: manylinux_2_34}");
        assert!(!project.build("--python 3.12 --no-test").stderr.contains("too new"));
    }

    #[test]
    fn a_download_with_another_hash_is_refused() {
        let mut project = Project::sample("");
        let pins: toml::Table = include_str!("../../../src/manylinux/pins.toml").parse().unwrap();
        // Whole packages with nothing in them, under every pinned name.
        let pack = "import io, sys, tarfile, zipfile\nfor path in sys.argv[1:]:\n \
            tarfile.open(path, 'w:bz2').close() if path.endswith('bz2') else zipfile.ZipFile(path, 'w').close()";
        let mirror = project.home.path().join("mirror");
        let paths = Vec::from_iter(pins.values().flat_map(|it| it.as_table().unwrap().keys()));
        for path in paths.iter() {
            fs_err::create_dir_all(mirror.join(path).parent().unwrap()).unwrap();
        }
        let python = crate::harness::Process::new(crate::harness::judge("python"));
        python.args(["-c", pack]).args(&paths).current_dir(&mirror).output().unwrap();
        let server = crate::harness::forged::Site::start(&mirror, "static index.html");
        project.set("WHLFACTORY_CONDA_CHANNEL", &server.url).set("no_proxy", "127.0.0.1");
        project.run("--python 3.12 --manylinux 2_28").exits(2).says("cannot fetch GCC").says("hash");
        project.run("--python 3.12 --manylinux 2_28 --offline").exits(2).says("the cache has no GCC");
    }
}
