//! The files in `.github`: actionlint reads them, and their shell steps take a project from a plan to an index.
//!
//! GitHub's runner is imitated as far as these files need: inputs, the matrix, outputs and artifacts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_yaml::Value;

use crate::harness::forged::Site;
use crate::harness::{CHECKED, Project, script, tool};

/// The values of expressions, by their text.
type Context = BTreeMap<String, String>;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read(name: &str) -> Value {
    serde_yaml::from_str(&fs_err::read_to_string(repository().join(".github").join(name)).unwrap()).unwrap()
}

/// The workflow that the manual has users write.
fn caller() -> &'static str {
    let (_, section) = include_str!("../../../docs/ci.md").split_once("## GitHub Actions").unwrap();
    let (_, example) = section.split_once("```yaml\n").unwrap();
    example.split_once("```").unwrap().0
}

#[test]
fn only_the_callers_own_publishing_job_can_get_a_token() {
    let may_sign = |owner: &Value| !owner["permissions"]["id-token"].is_null();
    let signers = |workflow: &Value| {
        assert!(!may_sign(workflow));
        let jobs = entries(&workflow["jobs"]).filter(|(_, job)| may_sign(job));
        Vec::from_iter(jobs.map(|(name, _)| name.to_owned()))
    };
    let caller: Value = serde_yaml::from_str(caller()).unwrap();
    assert_eq!(signers(&caller), ["publish"]);
    assert!(caller["jobs"]["publish"]["uses"].is_null());
    assert!(signers(&read("workflows/wheels.yml")).is_empty());
}

fn fill(value: &Value, context: &Context) -> String {
    let text = value.as_str().map_or_else(|| value.as_bool().unwrap().to_string(), str::to_owned);
    let text =
        context.iter().fold(text, |text, (name, value)| text.replace(&format!("${{{{ {name} }}}}"), value));
    assert!(!text.contains("${{"), "{text}");
    text
}

fn entries(map: &Value) -> impl Iterator<Item = (&str, &Value)> {
    map.as_mapping().into_iter().flatten().map(|(name, value)| (name.as_str().unwrap(), value))
}

fn with_defaults(inputs: &Value, given: impl IntoIterator<Item = (String, String)>) -> Context {
    let defaults = entries(inputs)
        .filter_map(|(name, input)| Some((name.to_owned(), fill(input.get("default")?, &Context::new()))));
    defaults.chain(given).map(|(name, value)| (format!("inputs.{name}"), value)).collect()
}

/// Every job shares one workspace, so what one builds in `dist` the next has gathered.
fn run_steps(project: &Project, steps: &Value, context: &Context) {
    for step in steps.as_sequence().unwrap() {
        let condition = step["if"].as_str().map(|text| text.strip_suffix(" != ''").unwrap());
        if condition.is_some_and(|name| context[name].is_empty()) {
            continue;
        }
        if step["uses"].as_str().is_some_and(|action| action.contains("/actions/whlfactory")) {
            let action = read("actions/whlfactory/action.yml");
            let given = entries(&step["with"]).map(|(name, value)| (name.to_owned(), fill(value, context)));
            run_steps(project, &action["runs"]["steps"], &with_defaults(&action["inputs"], given));
        }
        let Some(script) = step["run"].as_str() else { continue };
        assert!(!script.contains("${{"), "an expression in a script is code, not text: {script}");
        let mut bash = Command::new("bash");
        bash.args(["-eo", "pipefail", "-c", script]).current_dir(project.home.path());
        bash.envs(project.command("").get_envs().filter_map(|(name, value)| Some((name, value?))));
        bash.envs(context.iter().filter_map(|(name, value)| Some((name.strip_prefix("env.")?, value))));
        let output = bash
            .envs(entries(&step["env"]).map(|(name, value)| (name, fill(value, context))))
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn the_action_takes_debians_mirror_from_its_image_where_a_platform_needs_one() {
    let mut project = Project::empty();
    let bin = project.home.path().join("bin");
    script(&bin.join("docker"), "echo file:///of-the-image");
    script(&bin.join("whlfactory"), "echo \"[$WHLFACTORY_DEBIAN_MIRROR]\" >>said");
    let output = project.home.path().join("output");
    project.prefer(&bin).set("GITHUB_OUTPUT", output).set("WHLFACTORY_DEBIAN_MIRROR", "");
    let action = read("actions/whlfactory/action.yml");
    for (platform, mirror) in [("linux_x86_64", ""), ("linux,manylinux_x86_64", ""), ("linux", "file:///own")]
    {
        let given = [("platform", platform), ("debian-mirror", mirror)];
        let given = given.map(|(name, value)| (name.to_owned(), value.to_owned()));
        run_steps(&project, &action["runs"]["steps"], &with_defaults(&action["inputs"], given));
    }
    let said = fs_err::read_to_string(project.home.path().join("said")).unwrap();
    assert_eq!(said, "[]\n[file:///of-the-image]\n[file:///own]\n");
}

mod needs_actionlint {
    use super::*;

    #[test]
    fn actionlint_and_shellcheck_find_nothing() {
        let workflows =
            ["ci.yml", "wheels.yml"].map(|name| repository().join(".github/workflows").join(name));
        let shellcheck = tool("actionlint/bin/shellcheck");
        let mut actionlint = Command::new(tool("actionlint/bin/actionlint"));
        let output = actionlint
            .arg("-shellcheck")
            .arg(&shellcheck)
            .args(workflows)
            .current_dir(repository())
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));

        let folder = tempfile::tempdir().unwrap();
        let example = folder.path().join("release.yml");
        fs_err::write(&example, caller()).unwrap();
        let output = Command::new(tool("actionlint/bin/actionlint")).arg(example).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));

        let script = tempfile::NamedTempFile::new().unwrap();
        for step in read("actions/whlfactory/action.yml")["runs"]["steps"].as_sequence().unwrap() {
            let Some(text) = step["run"].as_str() else { continue };
            fs_err::write(script.path(), text).unwrap();
            let output = Command::new(&shellcheck).arg("--shell=bash").arg(script.path()).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
        }
    }
}

mod needs_manylinux {
    use super::*;

    #[test]
    fn the_reusable_workflows_steps_plan_build_verify_and_publish() {
        let mut project = Project::lean(&format!(
            "{CHECKED}python: [3.11, 3.12]\nflavours: {{one: {{wheel: {{label: ''}}}}, two: {{wheel: {{name: sample-two, label: ''}}}}}}"
        ));
        let home = project.home.path().to_owned();
        let (output, packages) = (home.join("output"), home.join("packages"));
        project
            .prefer(PathBuf::from(env!("CARGO_BIN_EXE_whlfactory")).parent().unwrap())
            .set("GITHUB_OUTPUT", &output)
            .set("WHLFACTORY_CACHE_DIR", tool("manylinux"));
        project
            .set("TWINE_USERNAME", "maria")
            .set("TWINE_PASSWORD", "right-s3cret")
            .write("set up.sh", "echo \"$1 $2\" >>prepared");
        let index = Site::start(&packages, "pypiserver 99 --disable-fallback");
        project.set("TWINE_REPOSITORY_URL", &index.url);

        let workflow = read("workflows/wheels.yml");
        let given = [("set-up", "set up.sh".to_owned())];
        let mut context = with_defaults(
            &workflow["on"]["workflow_call"]["inputs"],
            given.map(|(name, value)| (name.to_owned(), value)),
        );
        for (name, value) in entries(&workflow["env"]) {
            context.insert(format!("env.{name}"), fill(value, &context));
        }
        let run =
            |job: &str, context: &Context| run_steps(&project, &workflow["jobs"][job]["steps"], context);
        let cache = workflow["jobs"]["build"]["steps"][3]["with"]["cache"].as_str().unwrap();
        assert!(cache.contains("github.ref_type != 'tag'") && context["inputs.cache"] == "false");
        context.insert(cache.trim_matches(['$', '{', '}', ' ']).to_owned(), String::new());
        run("plan", &context);
        let matrix: Value = serde_yaml::from_str(
            fs_err::read_to_string(&output).unwrap().lines().next().unwrap().strip_prefix("matrix=").unwrap(),
        )
        .unwrap();
        for (index, job) in matrix["include"].as_sequence().unwrap().iter().enumerate() {
            context.insert("inputs.sdist && strategy.job-index == 0".to_owned(), (index == 0).to_string());
            let values = entries(job).map(|(name, value)| (format!("matrix.{name}"), fill(value, &context)));
            run("build", &context.clone().into_iter().chain(values).collect());
        }
        run("verify", &context);
        let caller: Value = serde_yaml::from_str(caller()).unwrap();
        run_steps(&project, &caller["jobs"]["publish"]["steps"], &context);
        assert_eq!(
            fs_err::read_to_string(home.join("prepared")).unwrap(),
            "linux_x86_64 one\nlinux_x86_64 two\n"
        );
        assert_eq!(
            fs_err::read_to_string(&output).unwrap().matches("manylinux_2_28_x86_64.whl\n").count(),
            4
        );
        assert_eq!(fs_err::read_dir(&packages).unwrap().count(), 5);
    }
}
