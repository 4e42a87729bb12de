//! What the workers tell the coordinator, and what it tells them. A cell is named by its place in the run.

use crate::system::jobs::{Answer, Holder, Request};

/// The flavour's own tree. Side lanes have the numbers after it.
pub const OWN_LANE: usize = 1;

/// What is known of a run before any cell is built.
pub struct Outline {
    /// In the order of delivery. A flavour's cells stand together.
    pub cells: Vec<CellOutline>,
    /// For each flavour, whether a side lane can start from nothing.
    pub has_side_lanes: Vec<bool>,
    pub width: Width,
}

/// How many cells build at once.
#[derive(Clone, Copy, Debug)]
pub struct Width {
    /// So many get a lane, however busy the jobs are.
    pub least: usize,
    /// Up to so many get one while a job is idle.
    pub most: usize,
}

impl Width {
    pub const SERIAL: Self = Self { least: 1, most: 1 };
}

#[derive(Clone, Debug)]
pub struct CellOutline {
    /// The index of its flavour.
    pub flavour: usize,
    /// The permits of its worker.
    pub holder: Holder,
    /// If its wheel is up to date: the later cells which that wheel covers.
    pub up_to_date: Option<Vec<usize>>,
    pub has_library_wheel: bool,
    /// Whether its test runs something from the tree, which the next build would overwrite.
    pub tests_in_tree: bool,
}

/// Something that has happened.
pub enum Event {
    /// Comes once, before any event about a cell.
    Planned(Outline),
    /// A cell's worker has done the step that it was ordered to.
    Done(usize, Done),
    /// A flavour whose side lanes have waited for a first wheel may now have so many lanes.
    LanesAllowed { flavour: usize, lanes: usize },
    /// A build's times have shown that the flavour's side lanes save more than they cost.
    SideLanesPay { flavour: usize },
    /// Work inside a step, such as a compile, wants something of the budget.
    Budget(Holder, Request),
    /// A worker has panicked, and will never say that it is done.
    Panicked,
}

/// What came of a step.
#[derive(Clone, Debug)]
pub enum Done {
    RequirementsInstalled,
    /// The cell has left the tree. Its wheel `covers` these later cells too.
    Staged {
        covers: Vec<usize>,
    },
    /// The build has failed in a side lane, so its flavour is to have none.
    RetryInOwnLane,
    /// The build has written outside its tree beside another, so all cells are to take turns.
    RetrySerially,
    /// The build has given up a side lane that was on trial, so its flavour is to have none until they are shown to pay.
    LeftNeedlessLane,
    LibrariesHashed,
    /// Its test may run beside others, ahead of its turn.
    PackedForTest,
    /// That test has ended. What came of it is told in the cell's turn.
    Tested,
    /// Any test of it must wait for its turn.
    Packed {
        has_test: bool,
    },
    /// The build, the hashing or the packing has failed.
    Failed {
        stops_run: bool,
    },
    /// The cell has had its turn: it has been delivered or reported.
    Finished {
        stops_run: bool,
    },
}

/// One piece of a cell's work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Ahead of its build, while another cell has the tree.
    InstallRequirements,
    /// `width` is the most cells that may be building at once.
    Build {
        lane: usize,
        width: usize,
    },
    /// To find out which libraries are the same in all the flavour's cells.
    HashLibraries,
    /// `library_cells` are those that share the library wheel, if there is one.
    Pack {
        library_cells: Vec<usize>,
    },
    /// Ahead of its turn.
    Test,
    /// Tests the wheel if it `has_test`, and moves it to the output folder.
    Deliver {
        has_test: bool,
    },
    ReportFailure {
        stops_run: bool,
    },
    ReportUpToDate,
    /// An earlier cell's wheel does for this one.
    ReportCovered,
}

/// What the coordinator wants done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    /// The cell's worker is to do this step. It has been given the job that the step needs.
    Start(usize, Step),
    /// The cell is to stop what it is doing. It gets no further order.
    Cancel(usize),
    /// The end of a wait for the budget.
    Answer(Answer),
}
