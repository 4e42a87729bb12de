//! Extreme input is refused with its limit and a cure, in 2 GB of address space.

use std::process::Command;

use crate::harness::Project;
use crate::harness::forged::Forged;

const HEAD: &str = "[project]\nname = 'sample'\nversion = '1'\n";

#[track_caller]
fn assert_refused(project: &Project, arguments: &str, code: i32, complaint: &str) {
    let command = project.command(arguments);
    let mut capped = Command::new("sh");
    capped.args(["-c", "ulimit -v 2000000 && exec \"$@\"", "sh"]).arg(command.get_program());
    capped.args(command.get_args()).current_dir(&project.root);
    capped.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = capped.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(code), "{complaint}: {said:.500}");
    assert!(said.contains(complaint) && said.contains("hint: "), "{complaint}: {said:.500}");
}

fn nested(depth: usize) -> String {
    format!("a; {}os_name=='x'{}", "(".repeat(depth), ")".repeat(depth))
}

fn numbered(count: usize, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect()
}

#[test]
fn a_recipe_over_a_limit_is_refused() {
    let doubling = numbered(40, |at| format!("V{}: '${{env.V{at}}}${{env.V{at}}}', ", at + 1));
    for (recipe, limit) in [
        (format!("build:\n  requires: [&a {}{}]", "x".repeat(400_000), ", *a".repeat(10_000)), "4 MiB"),
        (format!("flavours:\n{}", numbered(5000, |at| format!("  f{at}:\n"))), "256 flavours"),
        (
            format!(
                "prepare: [{}]\nflavours:\n{}",
                "a,".repeat(40_000),
                numbered(200, |at| format!("  f{at}:\n"))
            ),
            "128 MiB",
        ),
        (format!("python: [{}]", "3.11,".repeat(101)), "100 interpreters"),
        (format!("build: {{env: {{V0: x, {doubling}}}}}"), "128 KiB"),
        (format!("build: {{env: {{{}}}}}", numbered(257, |at| format!("V{at}: x, "))), "256 variables"),
        (format!("build: {{requires: [\"{}\"]}}", nested(101)), "100 levels"),
        (format!("test: {{requires: [\"{}\"]}}", nested(101)), "100 levels"),
        (format!("stage: [{{from: '{}'}}]", "{".repeat(300) + &"}".repeat(300)), "16 levels"),
        (format!("wheel: {{exclude: ['{}']}}", "?".repeat(5000)), "4 KiB"),
    ] {
        assert_refused(&Project::sample(&recipe), "plan --python 3.11", 2, &format!("the limit of {limit}"));
    }
}

#[test]
fn a_pyproject_over_a_limit_is_refused() {
    let (deep, long) = (nested(5000), format!("a; os_name=='x'{}", " or os_name=='x'".repeat(2000)));
    let dotted = format!("{}a = ", "a.".repeat(70));
    for (keys, complaint) in [
        (format!("dependencies = [\"{deep}\"]"), "100 levels"),
        (format!("optional-dependencies.x = [\"{long}\"]"), "16 KiB"),
        (format!("[build-system]\nrequires = [\"{deep}\"]"), "100 levels"),
        (format!("license = '{}MIT'", "MIT OR ".repeat(1000)), "4 KiB"),
        (format!("requires-python = '{}>3'", ">3,".repeat(2000)), "4 KiB"),
        (format!("[tool.scikit-build]\noverrides = [{{if.state = '{}'}}]", "a?".repeat(3000)), "4 KiB"),
        (format!("[tool.x]\na = {}", "[".repeat(10_000)), "less nesting"),
        (format!("[tool.x]\n{}{dotted}1{}", format!("{dotted}{{").repeat(70), "}".repeat(70)), "100 levels"),
    ] {
        let project = Project::sample("");
        project.write("pyproject.toml", &format!("{HEAD}{keys}"));
        assert_refused(&project, "plan --python 3.11", 2, complaint);
    }
}

#[test]
fn a_huge_file_a_pipe_or_a_device_is_not_read() {
    for name in ["README.md", "LICENSE", "whlfactory.yaml", "pyproject.toml"] {
        for (make, complaint) in [
            ("truncate -s 3G", "over the limit"),
            ("mkfifo", "not a regular"),
            ("ln -s /dev/zero", "not a regular"),
        ] {
            let project = Project::sample("");
            project.write("pyproject.toml", &format!("{HEAD}readme = 'README.md'\nlicense.file = 'LICENSE'"));
            project.write("README.md", "").write("LICENSE", "");
            let script = format!("rm {name} && {make} {name}");
            assert!(
                Command::new("sh")
                    .args(["-c", &script])
                    .current_dir(&project.root)
                    .status()
                    .unwrap()
                    .success()
            );
            assert_refused(&project, "plan --python 3.11", 2, complaint);
        }
    }
}

#[test]
fn a_wheel_over_a_limit_is_a_finding() {
    let demo = || Forged::pure("demo-1.0");
    for (wheel, limit) in [
        (demo().field(&format!("Requires-Dist: {}", nested(5000))), "100 levels"),
        (demo().field(&format!("Requires-Python: {}>3", ">3,".repeat(2000))), "4 KiB"),
        (demo().with(&("a/".repeat(100) + "b"), ""), "100 levels"),
    ] {
        let project = Project::empty();
        wheel.write(&project.root);
        assert_refused(&project, "verify .", 1, &format!("the limit of {limit}"));
    }
}

#[test]
fn entry_points_are_checked_in_the_plan_even_when_a_backend_has_the_rest() {
    let project = Project::sample("");
    let scripts = "[project.scripts]\nHomepage = 'https://example.invalid/a'";
    for version in ["version = '1'", "dynamic = ['version']"] {
        project.write("pyproject.toml", &format!("[project]\nname = 'sample'\n{version}\n{scripts}"));
        project.run("plan --python 3.11").exits(2).says("\"Homepage\"").says("is not an entry point");
    }
    let wheel = Forged::pure("demo-1.0").with("@entry_points.txt", "[console_scripts]\ntool = demo\n");
    wheel.verify("").says("\"tool\" = \"demo\" is not an entry point");
}
