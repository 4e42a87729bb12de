//! Owns the budget of a run.

use crate::system::jobs::Jobs;

pub struct Coordinator {
    jobs: Jobs,
}

impl Coordinator {
    pub fn new(jobs: usize, memory: u64) -> Self {
        Self { jobs: Jobs::with_memory(jobs, memory) }
    }

    pub fn jobs(&self) -> &Jobs {
        &self.jobs
    }
}
