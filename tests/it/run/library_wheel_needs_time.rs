//! `wheel.library-wheel`: what all interpreters share ships once.

use std::path::{Path, PathBuf};

use crate::harness::{CHECKED, Process, Project, judge, member, payload, python, scratch};

const BOTH: &str = "--python 3.11,3.12";
const ANSWER: &str = "import sample; print(sample.answer)";

/// The core links OpenMP's library, so that there is a bundled one too.
fn sample() -> Project {
    let project = Project::lean(&format!("{CHECKED}wheel: {{library-wheel: sample-libs}}"));
    project.cmake("target_link_libraries(core PRIVATE -Wl,--no-as-needed gomp)");
    project
}

fn libraries(wheel: &Path) -> Vec<String> {
    let stem = |path: String| Some(path.rsplit_once("/lib")?.1.split(['-', '.']).next()?.to_owned());
    payload(wheel).into_iter().filter_map(stem).collect()
}

/// What Python 3.12 says with these folders as its only site-packages.
fn answer(sites: &[PathBuf]) -> String {
    let python =
        Process::new(python("3.12").executable).env("PYTHONPATH", std::env::join_paths(sites).unwrap());
    python.args(["-S", "-c", ANSWER]).output().unwrap_or_else(|error| error.to_string())
}

#[test]
fn thin_wheels_import_under_pip_and_uv_and_from_different_prefixes() {
    let project = sample();
    let run = project.build(BOTH).has_no_warning();
    assert_eq!(run.names(), ["sample_libs-1.0-py3-none", "sample-1.0-cp311-cp311", "sample-1.0-cp312-cp312"]);
    let [shared, _, thin] = &run.wheels()[..] else { unreachable!() };
    assert_eq!((libraries(shared), libraries(thin)), (vec!["gomp".into(), "core".into()], vec![]));
    assert!(member(thin, "METADATA").contains("Requires-Dist: sample-libs==1.0\n"));
    assert!(member(shared, ".cdx.json").contains(r#""version": "12."#));
    project.build("verify dist --for pypi --recipe .").has_no_warning();

    let folder = scratch();
    let install = |words: &[&str], name: &str, what: &str| {
        let (site, command) = (folder.path().join(name), Process::new(judge(words[0])).args(&words[1..]));
        let command = command.arg("--python").arg(python("3.12").executable);
        let flags = ["--no-index", "--find-links=dist", "--target"];
        let command = if words[0] == "pip" { command.arg("install") } else { command };
        command.args(flags).arg(&site).args(what.split(' ')).current_dir(&project.root).output().unwrap();
        site
    };
    for words in [&["pip"][..], &["uv", "pip", "install", "--no-cache"]] {
        assert_eq!(answer(&[install(words, words[0], "sample")]), "42\n");
    }
    let apart = ["sample", "sample-libs"].map(|name| install(&["pip"], name, &format!("--no-deps {name}")));
    assert_eq!(answer(&apart), "42\n");
    assert!(answer(&apart[..1]).contains(r#"pip install "sample-libs==1.0""#));
}

#[test]
fn pip_upgrades_from_a_whole_wheel_and_a_program_finds_the_libraries() {
    let project = sample();
    project.write("tool.c", "#include <core.h>\nint main(void) { return first() - BASE; }");
    project.cmake("add_executable(tool tool.c)\ntarget_link_libraries(tool core)\ninstall(TARGETS tool DESTINATION ${SKBUILD_SCRIPTS_DIR})");
    project.replace("whlfactory.yaml", "wheel: {", "#").build("--python 3.12 --no-test");
    project.replace("whlfactory.yaml", "#", "wheel: {").replace("pyproject.toml", "1.0", "1.1");
    assert_eq!(libraries(&project.build("--python 3.12 --no-test").wheels()[0]), ["gomp", "core"]);
    let pip = "pip -q --python ../env/bin/python install --no-index -f dist";
    let steps = format!(
        "uv venv -q ../env -p '{}' && {pip} sample==1.0 && {pip} -U sample && ../env/bin/python ../env/bin/tool && ../env/bin/python -c '{ANSWER}'",
        python("3.12").executable.display()
    );
    let output = project.shell(&steps).output().unwrap();
    assert_eq!(output.stdout, b"42\n", "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn a_library_that_differs_between_interpreters_stays_in_the_thin_wheels() {
    let project = sample();
    project.replace("whlfactory.yaml", "core: [core/**]", "on-other: ignore");
    project.cmake("target_compile_definitions(core PRIVATE EXTRA=${Python_VERSION_MINOR})");
    let run = project.build(BOTH);
    assert_eq!(Vec::from_iter(run.wheels().iter().flat_map(|it| libraries(it))), ["gomp", "core", "core"]);

    project.replace("CMakeLists.txt", "-Wl,--no-as-needed gomp", "");
    let run = project.build(&format!("{BOTH} --no-test")).says("there is no wheel sample-libs");
    assert!(run.wheels().len() == 2 && !member(&run.wheels()[0], "METADATA").contains("sample-libs"));
}

#[test]
fn the_wheels_are_built_together_and_verified_as_a_pair() {
    let project = sample();
    let hashes = |lanes: u32| {
        let run = project.build(&format!("{BOTH} --no-test --lanes {lanes}"));
        Vec::from_iter(run.wheels().iter().map(|wheel| fs_err::read(wheel).unwrap()))
    };
    assert!(hashes(1) == hashes(2));
    let resume = || project.build(&format!("{BOTH} --no-test --resume"));
    assert_eq!(resume().column("status"), ["skipped"; 2]);
    fs_err::remove_file(&resume().wheels()[0]).unwrap();
    for files in ["dist".to_owned(), format!("dist/{}", project.dist()[0])] {
        project.run(&format!("verify {files}")).exits(1).says("its library wheel is missing");
    }
    assert_eq!(resume().column("status"), ["built"; 2]);

    project.replace("core/second.c", "2 +", "3 +");
    project.build("--python 3.12 --no-test").says("built with another sample_libs").says("cp311");
    project.run("verify dist").exits(1).says("is of another build").says("libcore.so");
}

#[test]
fn a_failed_cell_leaves_no_other_waiting() {
    let project = sample();
    project.append("binding/module.c", "#if PY_MINOR_VERSION == 11\n#error eleven\n#endif");
    for (flags, statuses) in
        [("", ["built", "failed", "not-built"]), ("--keep-going", ["built", "failed", "built"])]
    {
        let run = project.run(&format!("--python 3.10,3.11,3.12 --no-test {flags}")).exits(1);
        assert_eq!(run.column("status"), statuses);
        project.build("verify dist");
    }
    project.replace("whlfactory.yaml", "sample-libs", "Sample").run(BOTH).exits(2).says("add -libs");
}

mod needs_wine {
    use super::*;
    use crate::harness::printed;
    use crate::harness::tool;
    use crate::harness::wine::{self, windows_path, windows_python};

    #[test]
    fn thin_wheels_import_on_windows_also_from_different_prefixes() {
        let mut project = Project::copy_of("recipes/demo");
        let more =
            format!("python-search: ['{}']\nwheel: {{library-wheel: demo-libs}}", tool("windows").display());
        project.know_cxx().cache_objects().use_wine().append("whlfactory.yaml", &more);
        let run =
            project.build("--platform win_amd64 --python 3.7,3.12 --cpu-only --lanes 2").has_no_warning();
        assert_eq!(run.column("test"), ["passed"; 2]);
        project.build("verify dist");
        let sites = Vec::from_iter(run.wheels().iter().map(|wheel| {
            let site = wheel.with_extension("site");
            zip::ZipArchive::new(fs_err::File::open(wheel).unwrap()).unwrap().extract(&site).unwrap();
            windows_path(&site)
        }));
        for (at, version) in [(1, "3.7"), (2, "3.12")] {
            assert!(!payload(&run.wheels()[at]).iter().any(|path| path.ends_with(".dll")));
            let mut python = wine::wine(windows_python(version));
            python.env("PYTHONPATH", format!("{};{}", sites[at], sites[0])).env("LC_ALL", "C.UTF-8");
            assert_eq!(printed(python.args(["-c", "import demo; print(demo.info().backend)"])), "cpu");
        }
    }
}
