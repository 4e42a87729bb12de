//! Weighs a side lane. It uses jobs that would be idle, but must preprocess the whole core, which the flavour's own
//! tree has kept. These estimates only say where a cell builds, so a wrong one costs time and nothing else.

use std::time::Duration;

use crate::backend::{PythonUse, Ran};

/// With more compiles than this for each job, a first build leaves little for another lane to use.
const COMPILES_PER_JOB: usize = 32;
/// About how many times longer a compile takes than its preprocessing.
const COMPILE_TO_PREPROCESSING: u32 = 10;

pub fn keeps_jobs_busy(compiles: usize, jobs: usize) -> bool {
    compiles > COMPILES_PER_JOB * jobs
}

/// How long the parts of one cell's build have taken.
pub struct Times<'a> {
    pub configure: Duration,
    /// All compiles that do not use Python, whenever they ran.
    pub core: Duration,
    pub ran: &'a [Ran],
}

impl Times<'_> {
    pub fn would_side_lane_pay(&self, jobs: usize) -> bool {
        self.idle_in_later_cell(jobs as u32) > self.core / COMPILE_TO_PREPROCESSING
    }

    /// The time of all jobs together that a later cell would leave unused, alone in the flavour's own tree.
    fn idle_in_later_cell(&self, jobs: u32) -> Duration {
        let mut bindings = Vec::new();
        let mut links_and_custom_commands = Vec::new();
        for command in self.ran {
            if !command.is_compile {
                links_and_custom_commands.push(command.took);
            } else if !matches!(command.python_use, PythonUse::None) {
                bindings.push(command.took);
            }
        }
        let phases = [vec![self.configure], bindings, links_and_custom_commands];
        phases.iter().map(|commands| idle_beside(commands, jobs)).sum()
    }
}

/// The time of the jobs that have nothing to do while the longest of these commands runs.
fn idle_beside(commands: &[Duration], jobs: u32) -> Duration {
    let longest = commands.iter().max().copied().unwrap_or_default();
    (longest * jobs).saturating_sub(commands.iter().sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For a build with a core of 200 seconds, and a link of 8.
    fn pays(configure: u64, bindings: &[u64], jobs: usize) -> bool {
        let command = |seconds, is_compile, python_use| Ran {
            file: "a".into(),
            is_compile,
            python_use,
            took: Duration::from_secs(seconds),
        };
        let mut ran = vec![command(200, true, PythonUse::None), command(8, false, PythonUse::None)];
        ran.extend(bindings.iter().map(|seconds| command(*seconds, true, PythonUse::Binding)));
        let core = Duration::from_secs(200);
        Times { configure: Duration::from_secs(configure), core, ran: &ran }.would_side_lane_pay(jobs)
    }

    #[test]
    fn a_side_lane_pays_for_a_slow_configure_one_long_binding_or_many_jobs() {
        assert!(!pays(2, &[10, 9, 9, 4], 2));
        assert!(pays(20, &[10, 9, 9, 4], 2));
        assert!(pays(2, &[32], 2));
        assert!(pays(2, &[10, 9, 9, 4], 4));
    }
}
