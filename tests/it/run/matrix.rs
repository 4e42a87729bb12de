//! The main job: one wheel for each interpreter, with the core compiled once.

use serde_json::json;
use whlfactory::stamp::file_digest;

use crate::harness::{CHECKED, Process, Project, evaluate, judge, payload, python, twine_check};

#[test]
fn a_compile_error_is_shown_with_its_log() {
    let project = Project::lean("");
    project.append("core/first.c", "int broken(void) { return undeclared_name; }");
    let run = project
        .run("--python 3.11,3.12")
        .exits(1)
        .says("first.c:")
        .says("undeclared_name")
        .says("logs/3.11.log");
    assert_eq!(run.column("status"), ["failed", "not-built"]);
    assert!(run.stdout.is_empty() && project.dist().is_empty());
}

#[test]
fn a_module_that_cannot_be_imported_fails_with_no_test_command() {
    let project = Project::lean("");
    project.link_c_library().replace("core/second.c", "int second(", "int misspelt(");
    project.run("--python 3.11").exits(1).says("undefined symbol: second");
}

#[test]
fn plan_shows_the_matrix_and_writes_nothing() {
    let project = Project::lean("python: [3.9, 3.10]\nflavours: {cpu: , cpu-mkl: }");
    project.remove_cache();
    let plan: serde_json::Value = serde_json::from_str(&project.build("plan --format json").stdout).unwrap();
    let cells = plan["cells"]
        .as_array()
        .unwrap()
        .iter()
        .map(|cell| format!("{} {}", cell["version"], cell["tag"]).replace('"', ""));
    let expected =
        ["1.0+cpu cp39-cp39", "1.0+cpu cp310-cp310", "1.0+cpu.mkl cp39-cp39", "1.0+cpu.mkl cp310-cp310"];
    assert_eq!(Vec::from_iter(cells), expected);
    assert!(project.build("plan --flavour cpu-mkl").stdout.contains("sample-1.0+cpu.mkl-cp310-cp310"));
    assert!(!project.root.join("build").exists() && !project.home.path().join("cache").exists());
}

#[test]
fn with_no_list_it_takes_the_installed_versions_that_the_project_allows() {
    let project = Project::lean("");
    project.append("pyproject.toml", "requires-python = '>=3.11,<3.14'");
    let plan: serde_json::Value = serde_json::from_str(&project.build("plan --format json").stdout).unwrap();
    assert_eq!(
        Vec::from_iter(plan["cells"].as_array().unwrap().iter().map(|cell| cell["python"].clone())),
        ["3.11", "3.12", "3.13"]
    );
}

#[test]
fn the_timeline_shows_steps_and_slow_compiles_as_text() {
    let project = Project::lean("");
    project
        .write("core/<i&.c", "int odd;\n")
        .build("--python 3.11,3.12 --no-test --timings .")
        .says("timeline:");
    let page = project.read("build/whlfactory/timings.html");
    assert!(page.contains("core/&lt;i&amp;.c") && page.contains("was idle"), "{page}");
    assert_eq!(page.matches("<i class=\"configure\"").count(), 2);
}

#[test]
fn the_cache_command_shows_and_cleans() {
    let project = Project::lean("");
    project.write("src/sample/data.txt", &(0..200_000).map(|number| number.to_string()).collect::<String>());
    let sizes = ["none", "fast"].map(|level| {
        project.build(&format!("--python 3.11 --no-test --resume --compression {level}")).column("size")[0]
            .as_u64()
    });
    assert!(sizes[0] > sizes[1]);
    assert!(!project.build("cache").stdout.starts_with("0 "));
    project.build("cache clean");
    assert!(project.build("cache").stdout.starts_with("0 compressed files"));
}

mod needs_cxx {
    use super::*;

    #[test]
    fn the_demo_gives_wheels_that_outside_judges_accept() {
        let mut project = Project::copy_of("recipes/demo");
        project.know_cxx();
        Process::new("git").args(["init", "--quiet"]).current_dir(&project.root).output().unwrap();
        let run = project.build("--python 3.8,3.11 --cpu-only").has_no_warning().says("compiled  reused");
        assert_eq!(run.names(), ["demo-1.0.0+cpu-cp38-cp38", "demo-1.0.0+cpu-cp311-cp311"]);
        assert_eq!(
            (run.column("compiled"), run.column("reused")),
            (vec![json!(5), json!(1)], vec![json!(0), json!(4)])
        );

        let wheel = &run.wheels()[1];
        for wheel in run.wheels() {
            twine_check(&wheel);
        }
        let site = project.home.path().join("site");
        let pip = Process::new(judge("pip")).arg("--python").arg(python("3.11").executable);
        pip.args(["install", "--no-index", "--target"]).arg(&site).arg(wheel).output().unwrap();
        let validate = "import sys, packaging.metadata as m; print(m.Metadata.from_email(open(sys.argv[1], 'rb').read()).version)";
        let version = Process::new(judge("python"))
            .args(["-c", validate])
            .arg(site.join("demo-1.0.0+cpu.dist-info/METADATA"));
        assert_eq!(version.output().unwrap().trim(), "1.0.0+cpu");
        assert!(payload(wheel).iter().any(|name| name.starts_with("demo/include/")));
        let status = Process::new("git")
            .args(["status", "--porcelain", "-uall"])
            .current_dir(&project.root)
            .output()
            .unwrap();
        assert!(!status.contains("build/"), "{status}");

        let cell = &run.report["cells"][1];
        assert_eq!((&run.report["format"], &cell["test"]), (&json!(1), &json!("passed")));
        assert_eq!(cell["sha256"], file_digest(wheel).unwrap());
        assert_eq!(
            (&cell["compilers"]["CXX"]["id"], &cell["options"]["DEMO_BACKEND"]),
            (&json!("GNU"), &json!("cpu"))
        );
        assert!(
            ["configure", "guard", "build", "stage", "pack", "test"]
                .iter()
                .all(|step| cell["steps"][step].is_f64())
        );
        assert!(
            fs_err::read_to_string(cell["log"].as_str().unwrap()).unwrap().contains("binding/module.cpp")
        );
    }
}

mod needs_conda {
    use super::*;

    #[test]
    fn every_kind_of_interpreter_shares_one_core() {
        let run =
            Project::sample(CHECKED).build("--python 3.6,3.7,3.13t,3.10,pypy3.9,3.14,3.13").has_no_warning();
        let tags = [
            "cp36-cp36m",
            "cp37-cp37m",
            "cp313-cp313t",
            "cp310-cp310",
            "pp39-pypy39_pp73",
            "cp314-cp314",
            "cp313-cp313",
        ];
        assert_eq!(run.names(), tags.map(|tag| format!("sample-1.0-{tag}")));
        assert_eq!(run.column("compiled"), [3, 1, 1, 1, 1, 1, 1]);
    }

    #[test]
    fn an_abi3_wheel_is_built_once_by_the_oldest_and_tested_on_all() {
        let project = Project::sample("wheel: {py-api: cp39}");
        let run = project.build("--python 3.12,3.8,3.10,3.13t").has_no_warning();
        assert_eq!(run.names(), ["sample-1.0-cp39-abi3", "sample-1.0-cp38-cp38", "sample-1.0-cp313-cp313t"]);
        assert_eq!(run.column("tested_on")[0], json!(["3.10", "3.12"]));
        assert_eq!(evaluate(&run.wheels()[0], "3.13", "import sample; print(sample.minor)"), "10");
        assert!(!payload(&run.wheels()[1]).iter().any(|name| name.contains("abi3")));
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn an_incremental_wheel_is_the_clean_wheel_byte_for_byte() {
        let project = Project::sample(CHECKED);
        let incremental = project.build("--python 3.11,3.12 -j2");
        let clean = project.build("--python 3.12 -j1 -o other --build-dir '../a tree elsewhere'");
        assert_eq!(clean.column("compiled"), [3]);
        assert_eq!(incremental.column("sha256")[1], clean.column("sha256")[0]);
    }

    #[test]
    fn returning_to_an_interpreter_takes_its_own_headers_again() {
        let mut project = Project::sample(CHECKED);
        project.prefer(python("3.8").executable.parent().unwrap());
        let first = project.build("--python 3.11,3.12,3.11");
        let again = project.build("--python 3.11 --resume -o again");
        assert_eq!((first.names().len(), again.column("compiled")), (2, vec![json!(0)]));
        assert_eq!(first.column("sha256")[0], again.column("sha256")[0]);
    }

    #[test]
    fn a_shared_tag_is_refused_for_a_module_of_one_interpreter() {
        let project = Project::sample("wheel: {py-api: py3}");
        project.run("--python 3.11,3.12").exits(1).says("only one interpreter can import");
        project
            .replace("CMakeLists.txt", "TARGETS core _native", "TARGETS core")
            .write("src/sample/__init__.py", "");
        let run = project.build("--python 3.12,3.9");
        assert_eq!(
            (run.names(), run.column("tested_on")),
            (vec!["sample-1.0-py3-none".to_owned()], vec![json!(["3.9", "3.12"])])
        );
    }

    #[test]
    fn a_wheel_that_fails_its_test_is_not_delivered_nor_any_after_it() {
        let project = Project::lean(
            "test: {command: 'python -c \"import sys; sys.exit(sys.version_info[1] == 11 and \\\"too odd\\\")\"'}",
        );
        let run = project.run("--python 3.10,3.11,3.12").exits(1).says("too odd");
        assert_eq!(run.column("status"), ["built", "failed", "not-built"]);
        assert_eq!(project.dist().len(), 1);
        let untested = project.build("--python 3.11 --no-test --resume").says("not tested");
        assert_eq!(untested.column("test"), ["not tested"]);
    }

    #[test]
    fn missing_tools_are_fetched_unless_offline() {
        let mut project = Project::lean(CHECKED);
        let bare = project.home.path().join("bare");
        fs_err::create_dir(&bare).unwrap();
        for name in ["cc", "as", "ld", "ar", "strip", "sh", "uname"] {
            std::os::unix::fs::symlink(which::which(name).unwrap(), bare.join(name)).unwrap();
        }
        std::os::unix::fs::symlink(python("3.11").executable, bare.join("python3")).unwrap();
        project.set("PATH", &bare);
        project.run("--python 3.11 --offline").exits(2).says("--offline");
        project.build("--python 3.11").says("fetching uv").says("fetching cmake").says("fetching ninja");
        project.build("--python 3.11 --offline");
    }
}

#[test]
fn a_folder_on_path_need_not_be_utf_8_and_a_needless_key_only_warns() {
    let project = Project::lean("prepare: [generate]\nbuild: {features: [a]}");
    let folder =
        project.home.path().join(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"caf\xe9"));
    fs_err::create_dir(&folder).unwrap();
    crate::harness::script(&folder.join("generate"), "echo made >src/sample/made.txt");
    project.append("pyproject.toml", "[tool.scikit-build]\nwheel.cmake = false");
    let mut command = project.command("--python 3.11 --no-test");
    let path = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path).unwrap();
    let path = std::env::join_paths(std::env::split_paths(path).chain([folder])).unwrap();
    let output = command.env("PATH", path).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && said.contains("warning: `build.features` belongs to the cargo"),
        "{said}"
    );
    assert_eq!(project.read("src/sample/made.txt"), "made\n");
}
