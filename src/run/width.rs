//! How many cells may build at once. Within that, the coordinator opens lanes for idle jobs.

use std::path::Path;

use super::coordinator::Width;
use crate::backend::Sharing;
use crate::plan::Cell;
use crate::system::disk;
use crate::system::jobs::Jobs;

/// What a lane should have to itself.
const MEMORY: u64 = 1 << 30;
const DISK: u64 = 2 << 30;

impl Width {
    /// `asked` is `--lanes`, and `cells` are those to be built.
    pub fn new(asked: Option<usize>, cells: &[&Cell], jobs: &Jobs, build_root: &Path) -> Self {
        let writes_outside =
            |cell: &&Cell| !cell.libraries.copy_to.is_empty() || cell.commands.before_build.is_some();
        if !Sharing::EXISTS || cells.iter().any(writes_outside) {
            return Self::SERIAL;
        }
        let limited = |lanes: usize| lanes.min(cells.len()).max(1);
        if let Some(lanes) = asked {
            return Self { least: limited(lanes), most: limited(lanes) };
        }
        let free_disk = disk::room(build_root).map_or(u64::MAX, |(bytes, _)| bytes);
        let room = (jobs.memory() / MEMORY).min(free_disk / DISK) as usize;
        // A lane that waits for another's compile leaves its job idle. Beside a single job, none ever waits.
        let useful = 2 * jobs.limit() - 1;
        Self { least: 1, most: limited(room.min(useful)) }
    }

    /// How many lanes a flavour gets if each is a copy of its tree. They are made at once, before any job is idle.
    pub fn copies(self, jobs: &Jobs) -> usize {
        (jobs.limit() / 2).max(2).clamp(self.least, self.most)
    }
}
