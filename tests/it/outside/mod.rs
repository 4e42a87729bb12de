//! Libraries from outside the project, and their licences.

mod licenses_needs_time;
mod packages;
mod real_needs_manylinux_and_sdists;
mod third_party;

use std::path::Path;

use crate::harness::{Project, Run, evaluate, member};

/// Has the sample's answer be 42 and what the library tiny returns.
fn use_tiny(project: &Project) {
    project.write("core/first.c", "#include <tiny.h>\nint first(void) { return 40 + tiny(); }");
}

fn answer(run: &Run) -> String {
    evaluate(&run.wheels()[0], "3.11", "import sample; print(sample.answer)")
}

/// The `License-File` fields of a wheel.
fn license_files(wheel: &Path) -> Vec<String> {
    let metadata = member(wheel, "/METADATA");
    metadata.lines().filter_map(|line| line.strip_prefix("License-File: ")).map(str::to_owned).collect()
}

#[track_caller]
fn shell(project: &Project, command: &str) -> String {
    let output = project.shell(command).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
