//! Which backend builds a project, and what the project's own cannot do.

use super::{scripted, with_setup_py};
use crate::harness::{Project, wheel};

/// Only the project's own backend takes -C.
fn is_own(project: &Project, arguments: &str) -> bool {
    let run = project.run(&format!("plan --python 3.11 -C a=b {arguments}"));
    assert!(run.code == 0 || run.stderr.contains("-C is for the project's own backend"), "{}", run.stderr);
    run.code == 0
}

#[test]
fn it_is_the_default_unless_the_project_is_cmakes() {
    let project = with_setup_py("", "");
    assert!(is_own(&project, "") && !is_own(&project, "--backend cmake"));
    assert!(is_own(project.write("whlfactory.yaml", "test: {skip: true}"), ""));
    assert!(is_own(project.write("CMakeLists.txt", "install(TARGETS core)"), ""));
    let flavoured = "flavours: {plain: {}, fast: {build: {define: {FAST: ON}}}}";
    let plan = project.write("whlfactory.yaml", flavoured).build("plan --python 3.11 --format json");
    assert_eq!(plan.stdout.matches("\"backend\": \"cmake\"").count(), 2);
    project.write("whlfactory.yaml", "").build("plan --python 3.11").says("own backend (pep517)");
    assert!(!is_own(project.append("CMakeLists.txt", "find_package(Python)"), ""));
    assert!(is_own(&project, "--backend pep517"));
    fs_err::remove_file(project.root.join("whlfactory.yaml")).unwrap();
    project.write("helper.py", "ARGUMENTS = dict(ext_modules=modules)").write("versioneer.py", "build_ext");
    for (script, expected) in [
        ("from helper import ARGUMENTS", true),
        ("import versioneer", false),
        ("setup(ext_modules=[CMakeExtension()])", true),
        ("from skbuild import setup", true),
        ("setup(cmdclass={'build_py': RunsMake})", true),
        ("setup(cmdclass=versioneer.get_cmdclass(), ext_modules=[])  # no build_ext", false),
    ] {
        assert_eq!(is_own(project.write("setup.py", script), ""), expected, "{script}");
    }
    for (backend, more, expected) in [
        ("mesonpy", "", true),
        ("hatchling.build", "[tool.hatch.build.hooks.custom]", true),
        ("hatchling.build", "[tool.hatch.build.hooks.vcs]\nversion-file = 'a.py'", false),
        ("flit_core.buildapi", "", false),
        ("wrapper", "requires = ['scikit_build_core']", true),
    ] {
        project.write("pyproject.toml", &format!("[build-system]\nbuild-backend = '{backend}'\n{more}"));
        assert_eq!(is_own(&project, ""), expected, "{backend} {more}");
    }
}

#[test]
fn what_cannot_work_is_refused_in_the_plan() {
    let project = Project::sample("");
    project.append("pyproject.toml", "[tool.scikit-build]\nof-next-year = 1");
    project.run("plan --python 3.11").exits(2).says("--backend pep517");
    project.build("plan --python 3.11 --backend pep517");

    let project = scripted("");
    project.run("plan --python 3.11 --mode debug").exits(2).says("`mode` cannot apply");
    project.build("plan --python 3.11 -D A=1").says("does not seem to read");
    project
        .write("whlfactory.yaml", "wheel: {requires: ['a b']}")
        .run("plan")
        .exits(2)
        .says("not a valid requirement");
    project.write("whlfactory.yaml", "build: {backend: cmake, config-settings: {a: b}}");
    project.run("plan --python 3.11").exits(2).says("belongs to the pep517 backend");
}

#[test]
fn init_and_doctor_know_it() {
    let project = with_setup_py("import torch.utils.cpp_extension", "");
    assert!(project.build("doctor --python 3.11").stdout.contains("Nothing is lacking"));
    project.build("init");
    assert!(project.read("whlfactory.yaml").contains("  backend: pep517\n  requires: [torch]"));
    assert!(is_own(&project, ""));
}

mod needs_wine {
    use super::*;
    use crate::harness::tool;

    #[test]
    fn a_cross_build_for_windows_is_refused() {
        let project = scripted("");
        project.write("whlfactory.yaml", &format!("python-search: ['{}']", tool("windows").display()));
        project.run("--platform win_amd64 --python 3.12").exits(2).says("cannot build for win_amd64");
        assert!(!project.root.join("build").exists());
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn a_recipes_source_may_be_an_sdist_whose_metadata_chooses_the_interpreters() {
        let sdist = scripted("import helper\nmodule()");
        sdist.write(
            "PKG-INFO",
            "Metadata-Version: 2.1\nName: sample\nVersion: 1.0\nRequires-Python: ==3.11.*\n",
        );
        let mut project = Project::empty();
        let tar = crate::harness::Process::new("tar").arg("-czf").arg(project.root.join("sample.tar.gz"));
        tar.arg("project").current_dir(sdist.home.path()).output().unwrap();
        let helper = wheel(project.home.path(), "helper", "", &[("helper.py", "")]);
        project
            .set("HELPER", format!("helper @ file://{}", helper.display().to_string().replace(' ', "%20")));
        let recipe =
            "source: sample.tar.gz\nbuild: {requires: ['${env.HELPER}']}\nguard: {core: ['${source}/core']}";
        let run = project.write("whlfactory.yaml", recipe).build("").has_no_warning();
        assert_eq!(run.names(), ["sample-1.0-cp311-cp311"]);
    }
}
