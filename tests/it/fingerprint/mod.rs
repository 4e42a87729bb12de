//! What a kept tree may reuse, and what it must make again.

mod indirect_needs_time;
mod inheritance;
mod inputs;
mod outputs_needs_time;
mod random;
mod resume;
mod staleness;
mod timing;

use crate::harness::{Project, Run, evaluate};

const RESUME: &str = "--python 3.11 --resume --no-test";

/// `sample.answer`, which is 42 plus the macro `EXTRA` of `core/second.c`.
fn answer(run: &Run) -> u32 {
    evaluate(&run.wheels()[0], "3.11", "import sample; print(sample.answer)").parse().unwrap()
}

/// Resumes, and gives the answer and the number of compiles.
#[track_caller]
fn resume(project: &Project) -> (u32, u64) {
    let run = project.build(RESUME).has_no_warning();
    (answer(&run), run.column("compiled")[0].as_u64().unwrap())
}
