//! The oldest CMake and Ninja that whlfactory accepts, the newest, and those between that behave differently.

use crate::harness::{CHECKED, Project, evaluate, tool};

/// The sample, with this folder's programs first on PATH.
fn with(folder: &str, recipe: &str) -> Project {
    let mut project = Project::sample(&format!("{CHECKED}{recipe}"));
    project.prefer(&tool(&format!("{folder}/bin")));
    project.cmake("file(WRITE ${CMAKE_SOURCE_DIR}/../used ${CMAKE_COMMAND})");
    project
}

#[track_caller]
fn assert_used(project: &Project, folder: &str) {
    assert!(project.read("../used").starts_with(tool(folder).to_str().unwrap()), "{folder}");
}

#[test]
fn the_recipes_use_nothing_that_only_gcc_and_clang_have() {
    let recipes = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/recipes")).into_iter();
    let files = recipes.filter_entry(|it| !["build", "target"].contains(&it.file_name().to_str().unwrap()));
    let texts =
        Vec::from_iter(files.flatten().flat_map(|it| Some((fs_err::read_to_string(it.path()).ok()?, it))));
    assert!(texts.len() > 40);
    for (text, file) in texts {
        let gnu = regex::regex!(r"__builtin_|__attribute__|__int128|\btypeof\b|<(unistd|dlfcn|pthread)\.h>");
        assert_eq!(gnu.find(&text), None, "{}", file.path().display());
    }
}

mod needs_releases {
    use super::*;

    #[test]
    #[ignore = "heavy: tests/run --heavy"]
    fn each_builds_resumes_and_names_an_unused_define() {
        for folder in ["old", "releases/3.31.6", "releases/4.4.2", "releases/newest"] {
            let project = with(folder, "");
            project.cmake("target_precompile_headers(core PRIVATE <stdio.h>)\noption(FAST \"\")");
            for lanes in [2, 1] {
                let run = project.build(&format!("--python 3.8,3.12 --lanes {lanes} -v")).has_no_warning();
                assert!(
                    run.column("compiled")[0] == 4 && !run.stderr.contains("deprecated"),
                    "{}",
                    run.stderr
                );
            }
            assert_used(&project, folder);
            let run = project.replace("core/second.c", "2 +", "3 +").build("--python 3.8,3.12 --resume");
            assert_eq!(evaluate(&run.wheels()[1], "3.12", "import sample; print(sample.answer)"), "43");
            project.build("--python 3.12 -D FSAT=ON").says("did not use the define FSAT");
        }
    }

    mod needs_conda {
        use super::*;

        #[test]
        #[ignore = "heavy: tests/run --heavy"]
        fn each_finds_a_free_threaded_python() {
            for folder in ["3.30.3", "3.31.6", "4.1.2", "4.4.2", "newest"].map(|it| format!("releases/{it}"))
            {
                let project = with(&folder, "");
                assert_eq!(project.build("--python 3.13t").names(), ["sample-1.0-cp313-cp313t"]);
                project.replace("CMakeLists.txt", "Interpreter ", "").build("--python 3.13t");
                assert_used(&project, &folder);
            }
        }
    }

    mod needs_wine {
        use super::*;

        #[test]
        #[ignore = "heavy: tests/run --heavy"]
        fn each_finds_the_stable_abi_of_windows() {
            for folder in ["3.26.1", "3.31.6", "4.4.2", "newest"].map(|it| format!("releases/{it}")) {
                let recipe =
                    format!("wheel: {{py-api: cp39}}\npython-search: ['{}']", tool("windows").display());
                let mut project = with(&folder, &recipe);
                project.use_wine();
                project.build("--platform win_amd64 --python 3.9");
                project
                    .replace("CMakeLists.txt", "Development.Module ", "")
                    .build("--platform win_amd64 --python 3.9");
                assert_used(&project, &folder);
            }
        }
    }
}
