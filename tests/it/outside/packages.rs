//! `--with` and `build.libraries`, from a channel in a folder.

use crate::harness::Project;

#[test]
fn what_conda_forge_cannot_have_is_refused_by_the_plan() {
    let project = Project::lean("build: {libraries: ['other::tiny']}");
    project.run("plan --python 3.11").exits(2).says("is not the name of a library");
    project.write("whlfactory.yaml", "build: {libraries: ['tiny >=1,<2']}");
    project.build("plan --python 3.11 --with other=1");
    project.run("--python 3.11 --offline").exits(2).says("the cache has no tiny >=1,<2");
}

mod needs_time {
    use crate::harness::Process;

    use super::super::{answer, license_files, use_tiny};
    use super::*;
    use crate::backend::pep517::scripted;
    use crate::harness::{judge, member};

    /// Returns the hash of the package.
    fn serve(project: &mut Project, value: u32) -> String {
        let channel = project.home.path().join("channel");
        let script = Process::new(judge("python")).args(["-c", include_str!("channel.py")]);
        let digest = script.arg(&channel).arg(value.to_string()).output().unwrap();
        project.set("WHLFACTORY_CONDA_CHANNEL", url::Url::from_file_path(&channel).unwrap().as_str());
        digest.trim().to_owned()
    }

    #[test]
    fn a_library_is_found_bundled_recorded_and_kept_for_later_runs() {
        let mut project = scripted(
            "assert os.path.isfile(sh('tiny-config') + '/include/tiny.h')
assert not sh('command -v tiny-tool || true')
module(more='$LDFLAGS $(pkg-config --libs tiny)')",
        );
        use_tiny(&project);
        let digest = serve(&mut project, 1);
        let run = project.run("--python 3.11 --with tinny").exits(2);
        run.says("conda-forge has no tinny for linux_x86_64").says("`build.third-party`");

        let run = project.build("--python 3.11 --with tiny").has_no_warning();
        let wheel = &run.wheels()[0];
        assert_eq!(answer(&run), "43");
        assert_eq!(license_files(wheel), ["bundled/tiny/COPYING"]);
        assert_eq!(member(wheel, "licenses/bundled/tiny/COPYING"), "The terms of tiny");
        assert!(member(wheel, ".cdx.json").contains(&format!("tiny@1.2?build=0&checksum=sha256:{digest}")));

        serve(&mut project, 2);
        let resume = "--python 3.11 --with tiny --resume";
        assert_eq!(project.build(&format!("{resume} --offline")).column("status"), ["skipped"]);
        project.build("cache clean libraries");
        assert_eq!(answer(&project.build(resume)), "44");
    }

    #[test]
    fn cargo_finds_it() {
        let mut project = Project::empty();
        let manifest = "[package]\nname = 'sample'\nedition = '2021'\n[lib]\ncrate-type = ['cdylib']";
        let code = "#[link(name = \"tiny\")] extern \"C\" { fn tiny() -> i32; }
#[no_mangle] pub unsafe extern \"C\" fn value() -> i32 { tiny() }";
        project.write("Cargo.toml", manifest).write("src/lib.rs", code);
        project.write("whlfactory.yaml", "project: {name: sample, version: '1'}\nbuild: {backend: cargo}");
        serve(&mut project, 1);
        let run = project.build("--python 3.11 --with tiny");
        assert!(run.column("bundled")[0].to_string().contains("libtiny"));
    }

    #[test]
    fn cmake_finds_it() {
        let mut project = Project::lean("build: {libraries: [tiny]}");
        project.cmake("find_library(TINY tiny REQUIRED)\ntarget_link_libraries(core PRIVATE ${TINY})");
        use_tiny(&project);
        serve(&mut project, 1);
        let run = project.build("--python 3.11,3.12").has_no_warning();
        assert_eq!(run.column("compiled"), [3, 1]);
        assert_eq!(answer(&run), "43");
    }
}
