//! `whlfactory test`, on wheels that are finished.

use crate::harness::{Project, judge, script};

const RECIPE: &str = "
test: {command: 'python ${source}/check.py ${flavour}'}
flavours:
  cpu: {}
  cuda: {}
";

#[test]
fn a_flavours_test_runner_is_in_the_matrix() {
    let project = Project::lean("flavours: {cpu: {}, cuda: {gpu: {}, test: {runner: with-gpu}}}");
    let matrix = project.run("plan --format github").exits(0).stdout;
    let matrix: serde_json::Value = serde_json::from_str(&matrix).unwrap();
    assert_eq!([0, 1].map(|job| matrix["include"][job]["test_runner"].as_str().unwrap()), ["", "with-gpu"]);
}

mod needs_time {
    use super::*;

    #[test]
    fn finished_wheels_are_tested_with_no_compiler_or_toolkit_and_the_rest_are_listed() {
        let mut project = Project::lean(RECIPE);
        project.build("--python 3.12 --no-test");
        let foreign = "dist/sample-1.0+cpu-cp312-cp312-manylinux_2_28_s390x.whl";
        project.write(foreign, "");
        // The wheel with that label now passes for a GPU flavour's, whose toolkit this machine need not have.
        project.replace("whlfactory.yaml", "cuda: {}", "cuda: {gpu: {path: /no/such}, wheel: {label: cuda}}");
        let refusing = project.home.path().join("bin");
        for name in ["cc", "gcc", "cmake", "ninja"] {
            script(&refusing.join(name), "exit 1");
        }
        project.prefer(judge("uv").parent().unwrap()).prefer(&refusing).set("CUDA_VISIBLE_DEVICES", "");

        project.write("check.py", "import sample; assert sample.minor == 12");
        let run = project.run("test dist --recipe .").exits(0).says("2 of 3 wheels passed");
        let run = run.says("tested on 3.12\n").says("tested on 3.12, with no GPU");
        run.says("not run: this machine is not manylinux_2_28_s390x");

        project.write("check.py", "import sys; assert sys.argv[1] == 'cpu', 'no kernel'");
        project.run("test dist").exits(1).says("no kernel").says("1 of 3 wheels passed");
        project.run(&format!("test {foreign}")).exits(2).says("could test none of the wheels");
        project.run("test dist --python 3.11").exits(2).says("none of the chosen Pythons can install it");
    }
}
