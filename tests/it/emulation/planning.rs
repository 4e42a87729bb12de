//! Which platforms and Pythons a run has, and what it leaves out.

use serde_json::Value;

use crate::harness::Project;

#[test]
fn linux_means_all_that_can_be_had_and_the_plan_lists_the_rest() {
    let project = Project::sample("");
    let run = project.run("plan --platform linux --python 3.11 --offline --format json").exits(0);
    let plan: Value = serde_json::from_str(&run.stdout).unwrap();
    let platforms =
        |list: &str| Vec::from_iter(plan[list].as_array().unwrap().iter().map(|it| it["platform"].clone()));
    assert_eq!(platforms("cells"), ["manylinux_x86_64"]);
    assert_eq!(plan["cells"][0]["platform_tag"], "manylinux_2_28_x86_64");
    assert_eq!(platforms("left_out").len(), 13);
    run.says("are left out").says("musllinux_riscv64 (3.11): cannot find that Python");
}

#[test]
fn a_named_platform_that_has_no_python_is_an_error_before_anything_compiles() {
    let project = Project::sample("");
    let run = project.run("--platform manylinux_x86_64,musllinux_s390x --python 3.11");
    run.exits(2).says("Python 3.11 for musllinux_s390x").says("give --python its path");
    assert!(!project.root.join("build").exists());
}

#[test]
fn platforms_that_would_give_the_same_wheels_and_unknown_ones_are_refused() {
    let project = Project::sample("");
    project.run("--platform linux_x86_64,manylinux_x86_64").exits(2).says("could give the same wheels");
    project.run("--platform manylinux_sparc").exits(2).says("manylinux_ or musllinux_ before x86_64");
}
