//! The build-info module, and the list of bundled libraries.

use std::process::Command;

use serde_json::{Value, json};
use whlfactory::stamp::digest;

use crate::harness::{Process, Project, Run, accepted, evaluate, member, members, tool};

const RECIPE: &str = "stage: [{template: build-info, to: sample/}]";

fn git(project: &Project, arguments: &str) -> String {
    let git = Process::new("git").args("-c user.name=A -c user.email=a@example.org".split(' '));
    let git = git.env("GIT_COMMITTER_DATE", "2024-02-29T13:34:56+01:00").current_dir(&project.root);
    git.args(arguments.split(' ')).output().unwrap().trim().to_owned()
}

fn info(run: &Run) -> Value {
    let names = "version flavour mode commit dirty time compilers toolkit architectures";
    let print = format!("import json; print(json.dumps({{n: globals()[n] for n in '{names}'.split()}}))");
    let code = member(&run.wheels()[0], "/build_info.py") + &print;
    let python = crate::harness::python("3.6").executable;
    serde_json::from_str(&Process::new(python).args(["-c", &code]).output().unwrap()).unwrap()
}

mod needs_cuda {
    use super::*;

    #[test]
    fn build_info_names_the_toolkit_and_architectures_outside_git() {
        let gpu =
            format!("flavours: {{cuda: {{gpu: {{path: '{}', archs: [75, 90a]}}}}}}", tool("cu12").display());
        let project = Project::lean(&format!("{RECIPE}\n{gpu}"));
        let info = info(&project.build("--python 3.11 --no-test --mode debug"));
        assert_eq!(json!([info["flavour"], info["mode"], info["commit"]]), json!(["cuda", "debug", null]));
        assert!(info["toolkit"].as_str().unwrap().starts_with("CUDA 12."), "{info}");
        assert_eq!(info["architectures"], json!(["75", "90a"]));
    }
}

mod needs_time {
    use super::*;

    #[test]
    fn build_info_follows_git_without_compiling_and_no_output_makes_it_dirty() {
        let mut project = Project::lean(RECIPE);
        project.write("../notes", "");
        // The project is in a checkout, and not of it.
        for arguments in ["-C .. init", "-C .. add notes", "-C .. commit -m notes"] {
            git(&project, arguments);
        }
        let build = |project: &Project| project.build("--python 3.11 --no-test --resume --sdk sdk");
        let outside = info(&build(&project));
        assert_eq!(json!([outside["commit"], outside["dirty"], outside["time"]]), json!([null, false, null]));
        assert_eq!(
            json!([outside["version"], outside["mode"], outside["toolkit"]]),
            json!(["1.0", "release", null])
        );
        let compiler = Process::new("cc").arg("-dumpfullversion").output().unwrap();
        assert_eq!(outside["compilers"], json!({"C": format!("GNU {}", compiler.trim())}));

        git(&project, "add .");
        git(&project, "commit -m project");
        let run = build(&project);
        let (clean, wheel) = (info(&run), fs_err::read(&run.wheels()[0]).unwrap());
        assert_eq!(run.column("compiled"), [0]);
        let expected = json!([git(&project, "rev-parse HEAD"), false, "2024-02-29T12:34:56Z"]);
        assert_eq!(json!([clean["commit"], clean["dirty"], clean["time"]]), expected);
        assert_eq!(build(&project).column("status"), ["skipped"]);
        assert!(fs_err::read(&project.build("--python 3.11 --no-test").wheels()[0]).unwrap() == wheel);

        project.write("../notes", "outside the project's folder");
        assert_eq!(info(&build(&project))["dirty"], true);
        let run = build(project.set("SOURCE_DATE_EPOCH", "1000000000"));
        let time = evaluate(&run.wheels()[0], "3.11", "from sample.build_info import time; print(time)");
        assert_eq!(time, "2001-09-09T01:46:40Z");
    }

    #[test]
    fn bundled_libraries_are_listed_in_valid_cyclonedx_with_their_hashes_as_shipped() {
        let project = Project::lean("wheel: {label: cpu}");
        let plain = project.build("--python 3.11 --no-test");
        assert!(!members(&plain.wheels()[0]).keys().any(|path| path.contains("sboms")));
        project.cmake(
            "target_link_options(core PRIVATE -Wl,--no-as-needed)\ntarget_link_libraries(core PRIVATE gomp)",
        );
        let run = project.build("--python 3.11,3.12 --resume");
        let lists =
            Vec::from_iter(run.wheels().iter().map(|it| member(it, ".dist-info/sboms/whlfactory.cdx.json")));
        assert!(lists[0] == lists[1] && !lists[0].contains("\"/"), "{}", lists[0]);

        let list: Value = serde_json::from_str(&lists[0]).unwrap();
        assert_eq!(list["metadata"]["component"]["purl"], "pkg:pypi/sample@1.0%2Bcpu");
        let [library] = &list["components"].as_array().unwrap()[..] else { panic!("{list}") };
        let path = library["evidence"]["occurrences"][0]["location"].as_str().unwrap();
        assert!(library["name"] == "libgomp.so.1" && path.starts_with("sample.libs/libgomp-"), "{library}");
        assert_eq!(library["hashes"][0]["content"], digest(&members(&run.wheels()[0])[path]));

        let judge = "import sys
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
for text in sys.argv[1:]: print(JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None)";
        let spoilt = lists[0].replace("SHA-256", "SHA-257");
        let mut python = Command::new(tool("cyclonedx/bin/python"));
        assert_eq!(accepted(python.args(["-c", judge, &lists[0], &spoilt])), "True\nFalse\n");
    }
}
