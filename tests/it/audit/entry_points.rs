//! Entry points: loaded in a wheel's test, and read by `verify`.

use crate::harness::Project;
use crate::harness::forged::Forged;

const ENTRIES: &str = r#"
[project.scripts]
good = "sample.cli:Tool.main"
no-module = "helpers.cli:main"
no-function = "sample.cli:mian"
no-callable = "sample:answer"
with-extra = "sample.plugin:main [fancy]"
no-dependency = "sample.plugin:main"
[project.entry-points.host]
plugin = "sample.plugin"
no-plugin = "sample.plugni"
"#;

#[test]
fn the_test_names_each_entry_point_that_is_broken_and_no_other() {
    let project = Project::lean("{}");
    project
        .append("pyproject.toml", ENTRIES)
        .write("src/sample/cli.py", "print('no line end', end='')\nclass Tool:\n    def main(): pass")
        .write("src/sample/plugin.py", "import absent_host");
    let run = project.build("--python 3.6").says("helpers.cli:main: ModuleNotFoundError");
    let entries =
        run.stderr.lines().filter(|line| line.starts_with("  [")).map(|line| line.split(' ').nth(3));
    assert_eq!(
        Vec::from_iter(entries.flatten()),
        ["no-plugin", "no-module", "no-function", "no-callable", "no-dependency"]
    );
}

#[test]
fn verify_reads_the_entries_and_looks_for_their_modules() {
    let wheel = Forged::pure("demo-1.0").with("demo/cli.py", "").with("demo-1.0.data/purelib/top.py", "");
    for (entries, requirement, exit, said) in [
        ("[console_scripts]\na = demo.cli:main [x]\nb=top:A.b\n# c\n[host]\nd = demo", "", 0, ""),
        ("[console_scripts]\na = demo.cli", "", 1, "not valid"),
        ("[gui_scripts]\na = my-demo:main", "", 1, "not valid"),
        ("[console_scripts]\na = demo.cli:main()", "", 1, "not valid"),
        ("[host]\na = some text", "", 0, "not valid"),
        ("[host]\na = demo.cil:main", "other", 0, "not in the wheel"),
        ("[console_scripts]\na = other.cli:main", "", 0, "not in the wheel"),
        ("[console_scripts]\na = other.cli:main", "other", 0, ""),
    ] {
        let field = if requirement.is_empty() {
            "Summary: a".into()
        } else {
            format!("Requires-Dist: {requirement}")
        };
        let run = wheel.clone().field(&field).with("@entry_points.txt", entries).verify("").exits(exit);
        _ = if said.is_empty() { run.has_no_warning() } else { run.says(said) };
    }
}

#[test]
fn verify_reports_a_bad_entry_once_and_is_stricter_with_our_own_wheels() {
    for (entries, exit_for_others) in [
        ("[console_scripts]\na = demo", 1),
        ("[host]\na = some text", 0),
        ("[a b]\nc = demo\nd = demo", 0),
        ("[a b]", 0),
        ("a = demo", 0),
    ] {
        for (generator, exit) in [("test", exit_for_others), ("whlfactory 0.1.0", 1)] {
            let wheel_file = format!("Wheel-Version: 1.0\nGenerator: {generator}\nTag: py3-none-any\n");
            let wheel = Forged::pure("demo-1.0").with("@WHEEL", wheel_file);
            let run = wheel.with("@entry_points.txt", entries).verify("").exits(exit);
            assert_eq!(run.stderr.matches("not valid").count(), 1, "{}", run.stderr);
            assert_eq!(run.stderr.matches("\n  [").count(), 1, "{}", run.stderr);
        }
    }
}
