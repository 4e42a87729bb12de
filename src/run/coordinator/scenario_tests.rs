//! Random runs for the simulation: what each cell's work would do, and what a run of one cell at a time would give.

use std::time::Duration;

use super::messages::Width;
use crate::system::jobs::Need;

pub const MEMORY: u64 = 100;

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % end as u64) as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    /// That of a compile or a link. A few need more memory than there is.
    pub fn need(&mut self) -> Need {
        Need {
            time: Duration::from_secs(self.below(4) as u64),
            memory: [0, 10, 40, 70, 2 * MEMORY][self.below(5)],
            least: 1,
            most: 1 + self.below(3),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Build,
    Hashing,
    Packing,
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Delivered,
    UpToDate,
    Covered,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub flavour: usize,
    pub is_up_to_date: bool,
    pub covers: Vec<usize>,
    pub has_library_wheel: bool,
    pub has_test: bool,
    pub tests_ahead: bool,
    pub tests_in_tree: bool,
    pub fails_in_side_lane: bool,
    pub finds_side_lane_needless: bool,
    pub writes_outside: bool,
    pub fault: Option<Fault>,
}

#[derive(Debug)]
pub struct Scenario {
    pub cells: Vec<Cell>,
    pub has_side_lanes: Vec<bool>,
    pub jobs: usize,
    pub width: Width,
    pub keep_going: bool,
}

impl Scenario {
    pub fn random(random: &mut Random) -> Self {
        let mut cells = Vec::new();
        let mut has_side_lanes = Vec::new();
        for flavour in 0..1 + random.below(3) {
            has_side_lanes.push(!random.one_in(3));
            let has_library_wheel = random.one_in(3);
            let may_test_in_tree = random.one_in(4);
            let may_cover = random.one_in(3);
            let end = cells.len() + 1 + random.below(9);
            for at in cells.len()..end {
                let faults = [Fault::Build, Fault::Hashing, Fault::Packing, Fault::Test];
                let mut fault = faults.get(random.below(50)).copied();
                if fault == Some(Fault::Hashing) && !has_library_wheel {
                    fault = Some(Fault::Build);
                }
                let is_up_to_date = !has_library_wheel && random.one_in(6);
                let mut covers = Vec::new();
                for later in at + 1..end {
                    if may_cover && random.one_in(4) {
                        covers.push(later);
                    }
                }
                cells.push(Cell {
                    flavour,
                    is_up_to_date,
                    covers,
                    has_library_wheel,
                    has_test: !random.one_in(4),
                    tests_ahead: !has_library_wheel && random.one_in(2),
                    tests_in_tree: may_test_in_tree && random.one_in(2),
                    fails_in_side_lane: random.one_in(8),
                    finds_side_lane_needless: random.one_in(4),
                    writes_outside: random.one_in(25),
                    fault,
                });
            }
        }
        let jobs = 1 + random.below(5);
        let least = 1 + random.below(3);
        let width = Width { least, most: least + random.below(4) };
        Self { cells, has_side_lanes, jobs, width, keep_going: random.one_in(2) }
    }

    /// How each cell ends when they are taken one at a time.
    pub fn endings(&self) -> Vec<Ending> {
        let mut endings = Vec::new();
        for (at, cell) in self.cells.iter().enumerate() {
            let ending = if !self.keep_going && endings.contains(&Ending::Failed) {
                Ending::Cancelled
            } else if self.is_covered(at) {
                Ending::Covered
            } else if cell.is_up_to_date {
                Ending::UpToDate
            } else if cell.fault.is_some() {
                Ending::Failed
            } else {
                Ending::Delivered
            };
            endings.push(ending);
        }
        endings
    }

    /// The cells that share a flavour's library wheel when they are built one at a time.
    pub fn library_cells(&self, flavour: usize) -> Vec<usize> {
        let mut sharing = Vec::new();
        for (at, cell) in self.cells.iter().enumerate() {
            if cell.flavour != flavour || !cell.has_library_wheel || self.is_covered(at) {
                continue;
            }
            match cell.fault {
                Some(Fault::Build | Fault::Hashing) if self.keep_going => {}
                Some(Fault::Build | Fault::Hashing) => break,
                _ => sharing.push(at),
            }
        }
        sharing
    }

    pub fn is_covered(&self, cell: usize) -> bool {
        self.cells[..cell].iter().enumerate().any(|(at, earlier)| {
            let has_wheel = earlier.is_up_to_date || earlier.fault != Some(Fault::Build);
            earlier.covers.contains(&cell) && has_wheel && !self.is_covered(at)
        })
    }
}
