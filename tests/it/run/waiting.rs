//! Nothing waits for ever, and a failure stops the cells after it.

use crate::harness::Project;

#[test]
fn with_a_library_wheel_a_test_cannot_use_the_build_folder_by_any_name() {
    for folder in ["${build}", "${source}/build/whlfactory/default/cmake"] {
        let recipe = format!("wheel: {{library-wheel: sample-libs}}\ntest: {{command: \"ls '{folder}'\"}}");
        let project = Project::sample(&recipe);
        project.run("--python 3.11,3.12").exits(2).says("a test cannot use ${build}");
    }
}
