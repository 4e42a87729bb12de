//! Flags, variables and recipe keys, and which beats which.

use serde_json::json;

use crate::harness::{CHECKED, Project, evaluate, member, named_pipe, script, tool};

const QUICK: &str = "--python 3.11 --no-test";

#[test]
fn a_defines_text_reaches_cmake_as_text() {
    let mut project = Project::lean("build: {define: {ODD: '${env.ODD}'}}");
    let odd = "'a;b \"c\" ${d} $(e) \\f ]===] é '";
    project.set("ODD", odd).cmake("file(WRITE ${SKBUILD_PLATLIB_DIR}/odd.txt \"${ODD}\")");
    assert_eq!(member(&project.build(QUICK).wheels()[0], "odd.txt"), odd);
}

#[test]
fn a_flaky_build_is_tried_again() {
    let project = Project::lean("");
    project.write("flaky.sh", "test -e tried || { touch tried; exit 1; }");
    project
        .cmake("add_custom_target(flaky ALL COMMAND sh ${CMAKE_SOURCE_DIR}/flaky.sh VERBATIM)")
        .run(QUICK)
        .exits(1);
    project.write("whlfactory.yaml", "build: {retries: 1}").build(QUICK).says("trying again (1 of 1)");
}

#[test]
fn jobs_come_from_the_flag_then_the_variables() {
    let mut project = Project::lean("");
    project.set("CMAKE_BUILD_PARALLEL_LEVEL", "5").set("MAX_JOBS", "3");
    for (flag, jobs) in [("", 3), ("-j 1", 1)] {
        assert_eq!(project.build(&format!("{QUICK} {flag}")).report["jobs"], jobs);
    }
}

#[test]
fn the_last_wheel_is_tested_while_the_next_is_built() {
    let mut project = Project::lean("test: {command: 'timeout 300 head -c1 \"${source}/../pipe\"'}");
    let pipe = project.home.path().join("pipe");
    let _pipe = named_pipe(&pipe);
    // Each wheel's test waits for one of the two bytes that the second build writes.
    project.set("PIPE", pipe).write("linked.sh", "test $1 = 11 || printf xx >\"$PIPE\"");
    project.cmake("add_custom_command(TARGET _native POST_BUILD COMMAND sh ${CMAKE_SOURCE_DIR}/linked.sh ${Python_VERSION_MINOR} VERBATIM)");
    assert_eq!(project.build("--python 3.11,3.12 -j 3").column("test"), ["passed", "passed"]);
}

#[test]
fn the_newer_of_cmake_and_cmake3_configures() {
    let mut project = Project::lean("");
    let folder = project.home.path().join("bin");
    script(&folder.join("cmake"), "echo cmake version 3.19.0; test \"$1\" = --version");
    std::os::unix::fs::symlink(crate::harness::judge("cmake"), folder.join("cmake3")).unwrap();
    assert_eq!(project.prefer(&folder).build(&format!("{QUICK} --offline")).wheels().len(), 1);
}

#[test]
fn a_recipe_alone_describes_a_project_as_people_save_it() {
    let project = Project::lean("");
    fs_err::remove_file(project.root.join("pyproject.toml")).unwrap();
    let recipe = "\u{feff}source: ..\r\nproject: {name: sample, version: 1.10}\r\npython: [3.10]\r\n";
    assert_eq!(
        project.write("ci/wheels.yaml", recipe).build("ci/wheels.yaml").names(),
        ["sample-1.10-cp310-cp310"]
    );
}

#[test]
fn a_defines_type_is_no_part_of_its_name_and_a_tools_marker_counts() {
    let project = Project::lean(
        r#"
build:
  define: {'A:BOOL': ON}
  requires: ["cmake<3; python_version<'3.8'", "cmake>=3.18; python_version>='3.8'"]
flavours: {bare: {build: {define: {A: null}}}}"#,
    );
    let run = project.cmake("if(DEFINED A)\nmessage(FATAL_ERROR inherited)\nendif()").build(QUICK);
    assert_eq!(run.column("status"), ["built"]);
}

#[test]
fn a_variable_in_a_prepare_command_is_not_shown() {
    let mut project = Project::lean("prepare: ['true ${env.TOKEN}']");
    let run = project.set("TOKEN", "hunter2").build(QUICK).says("preparing: true ${env.TOKEN}");
    assert!(!run.stderr.contains("hunter2"));
}

mod needs_launchers {
    use super::*;

    #[test]
    fn ccache_and_sccache_serve_a_second_clean_build() {
        let mut project = Project::lean(&format!("{CHECKED}build: {{launcher: ccache}}")).uninstalled();
        let home = project.home.path().to_owned();
        // Its own server, on a socket of its own, which ends by itself.
        project
            .prefer(&tool("launchers/bin"))
            .set("CCACHE_DIR", home.join("ccache"))
            .set("SCCACHE_DIR", home.join("sccache"));
        project.set("SCCACHE_SERVER_UDS", home.join("socket")).set("SCCACHE_IDLE_TIMEOUT", "10");
        for (flag, folder) in [("", "ccache"), ("--launcher sccache", "sccache")] {
            let [first, second] =
                [(); 2].map(|()| project.build(&format!("--python 3.11,3.12 {flag}")).has_no_warning());
            assert_eq!(first.column("sha256"), second.column("sha256"));
            assert!(
                walkdir::WalkDir::new(home.join(folder))
                    .into_iter()
                    .flatten()
                    .filter(|it| it.file_type().is_file())
                    .count()
                    >= 4
            );
        }
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn a_flag_beats_a_variable_beats_the_recipe_beats_pyproject() {
        let mut project = Project::lean(
        "
build:
  mode: relwithdebinfo
  define: {B: recipe, C: recipe, D: recipe, USE_E: recipe, WHO: '${flavour} ${python.version} ${env.GIVEN} ${env.DEFAULTED}'}
  env: {GIVEN: default, DEFAULTED: default}
  forward-env: ['USE_*', {define: RENAMED, from: [MAIN, ALIAS]}, {define: ALIASED, from: [UNSET, ALIAS]}]
os: {linux: {build: {define: {SYSTEM: linux}}}, windows: {build: {define: {SYSTEM: windows}}}}
",
    );
        project.append("pyproject.toml", "[tool.scikit-build]\ncmake.define = {A = 'pyproject', B = 'pyproject'}\ncmake.build-type = 'MinSizeRel'");
        for (name, value) in [
            ("CMAKE_ARGS", "-DC=variable -DD=variable"),
            ("USE_E", "variable"),
            ("GIVEN", "given"),
            ("MAIN", "main"),
            ("ALIAS", "alias"),
        ] {
            project.set(name, value);
        }
        let options = project.build(&format!("{QUICK} -D D=flag")).column("options").remove(0);
        let names = ["A", "B", "C", "D", "USE_E", "RENAMED", "ALIASED", "WHO", "SYSTEM", "CMAKE_BUILD_TYPE"];
        let expected = [
            "pyproject",
            "recipe",
            "variable",
            "flag",
            "variable",
            "main",
            "alias",
            "default 3.11 given default",
            "linux",
            "RelWithDebInfo",
        ];
        assert_eq!(names.map(|name| options[name].as_str().unwrap()), expected);

        project.set("WHLFACTORY_MODE", "debug").set("WHLFACTORY_PYTHON", "3.12");
        let run = project.build("--no-test");
        assert_eq!(
            (run.column("python"), &run.column("options")[0]["CMAKE_BUILD_TYPE"]),
            (vec![json!("3.12")], &json!("Debug"))
        );
        assert_eq!(
            project.build(&format!("{QUICK} --mode release")).column("options")[0]["CMAKE_BUILD_TYPE"],
            "Release"
        );
    }

    #[test]
    fn each_flavour_has_its_own_tree_label_and_name() {
        let project = Project::lean(
            "
flavours:
  cpu:
  cpu-wide: {build: {define: {CMAKE_C_FLAGS: -DEXTRA=100}}}
  pypi: {wheel: {name: Sample.Other, label: null}}
  elsewhere: {platforms: [win_amd64]}
  cuda: {gpu: {toolkit: cuda, path: /no/toolkit/here}}
stage: [{template: version, to: sample/_version.py}]
",
        )
        .uninstalled();
        let run = project.build("--python 3.11 --cpu-only");
        assert_eq!(
            run.names(),
            ["sample-1.0+cpu-cp311-cp311", "sample-1.0+cpu.wide-cp311-cp311", "sample_other-1.0-cp311-cp311"]
        );
        let code = "import sample, sample._version as v; print(sample.answer, v.__version__, v.flavour)";
        assert_eq!(evaluate(&run.wheels()[1], "3.11", code), "142 1.0+cpu.wide cpu-wide");
    }

    #[test]
    fn prepare_runs_once_in_the_build_environment_unless_skipped() {
        let mut project = Project::lean("prepare: [python prepare.py 'two words']\nbuild: {requires: [six]}");
        project.write(
            "prepare.py",
            "import six, sys\nopen('ran.txt', 'a').write('%d %s;' % (sys.version_info[1], sys.argv[1]))",
        );
        project.build("--python 3.10,3.11 --no-test");
        project.build(&format!("{QUICK} --no-prepare"));
        project.set("WHLFACTORY_NO_PREPARE", "1").build(QUICK);
        assert_eq!(project.read("ran.txt"), "10 two words;");
        project
            .set("WHLFACTORY_NO_PREPARE", "0")
            .write("prepare.py", "raise SystemExit('no luck')")
            .run(QUICK)
            .exits(1)
            .says("no luck");
    }

    #[test]
    fn with_one_job_nothing_overlaps() {
        let mut project =
            Project::lean("test: {command: 'sh \"${source}/alone.sh\" python -c \"import sample\"'}");
        let lock = project.home.path().join("lock");
        project.set("LOCK", lock).write("alone.sh", "mkdir \"$LOCK\" || exit 1\n\"$@\" && rmdir \"$LOCK\"");
        project.cmake("set_target_properties(core _native PROPERTIES C_COMPILER_LAUNCHER \"sh;${CMAKE_SOURCE_DIR}/alone.sh\")");
        assert_eq!(project.build("--python 3.10,3.11,3.12 -j 1").wheels().len(), 3);
    }
}
