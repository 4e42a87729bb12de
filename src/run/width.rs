//! How many cells build at once, unless `--lanes` says.

use std::path::Path;
use std::time::Duration;

use crate::backend::Sharing;
use crate::plan::Cell;
use crate::system::disk;
use crate::system::jobs::Jobs;

/// What a lane should have to itself. It configures, preprocesses the core and links once more.
const JOBS: usize = 2;
const MEMORY: u64 = 1 << 30;
const DISK: u64 = 2 << 30;

/// A second lane on few cores must win at least this much idle time.
const LEAST_GAIN: Duration = Duration::from_secs(10);

/// The number of lanes that a run starts with, and the number that it may grow to.
#[derive(Clone, Copy)]
pub struct Width {
    pub first: usize,
    pub most: usize,
}

impl Width {
    /// `cells` are those to be built.
    pub fn new(asked: Option<usize>, cells: &[&Cell], jobs: &Jobs, build_root: &Path) -> Self {
        let writes_outside =
            |cell: &&Cell| !cell.libraries.copy_to.is_empty() || cell.commands.before_build.is_some();
        let must_take_turns = !Sharing::EXISTS || cells.iter().any(writes_outside);
        let free_disk = disk::room(build_root).map_or(u64::MAX, |(bytes, _)| bytes);
        let room = (jobs.memory() / MEMORY).min(free_disk / DISK).min(jobs.limit() as u64) as usize;
        let limited = |lanes: usize| if must_take_turns { 1 } else { lanes.min(cells.len()).max(1) };
        let first = jobs.limit() / JOBS;
        let most = first.max(2);
        Self {
            first: limited(asked.unwrap_or(first.min(room))),
            most: limited(asked.unwrap_or(most.min(room))),
        }
    }

    /// The width once a cell has been built, in whose time the jobs `worked` and were `idle` for so long. `keying` is
    /// what the preprocessing has cost so far.
    pub fn after(self, worked: Duration, idle: Duration, keying: Duration, cells_left: usize) -> usize {
        // The last cell has no other to fill its gaps.
        let gain = idle * cells_left.saturating_sub(1) as u32;
        if worked > 3 * LEAST_GAIN && gain > keying + LEAST_GAIN { self.most } else { self.first }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_lane_opens_when_the_idle_time_outweighs_its_cost() {
        let after = |seconds: [u64; 3], left| {
            let [worked, idle, keying] = seconds.map(Duration::from_secs);
            Width { first: 1, most: 2 }.after(worked, idle, keying, left)
        };
        assert_eq!([after([200, 15, 8], 3), after([200, 15, 8], 1), after([200, 15, 40], 3)], [2, 1, 1]);
        assert_eq!(after([3, 3, 0], 20), 1);
    }
}
