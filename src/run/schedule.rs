//! What a run is to do with each cell, and the steps that do it.

use super::coordinator::{CellOutline, Outline, Width};
use super::deliver::DeliverStep;
use super::journal::Journal;
use super::lanes::Lanes;
use super::library_wheel::LibraryWheels;
use super::pack::PackStep;
use super::produce::Producer;
use super::record::Delivered;
use super::task::Task;
use super::test::TestStep;
use crate::backend::Sharing;
use crate::plan::Cell;
use crate::system::jobs::{Jobs, Permits};

/// The steps of a run, and the budget under which they overlap.
pub struct Schedule<'a> {
    pub lanes: Lanes<'a>,
    pub width: Width,
    pub producer: Producer<'a>,
    pub library_wheels: LibraryWheels,
    pub pack: PackStep<'a>,
    /// `None` with `--no-test`.
    pub test: Option<TestStep<'a>>,
    pub deliver: DeliverStep<'a>,
    pub jobs: &'a Jobs,
    pub sharing: &'a Sharing,
    pub keep_going: bool,
    pub journal: &'a Journal<'a>,
}

/// What a run does with one cell.
pub enum Turn<'a> {
    Build(Box<Task<'a>>),
    Skip(&'a Cell, Box<Delivered>),
}

impl Turn<'_> {
    /// Whether it is known before any build that its wheel is for that later cell too.
    pub fn covers(&self, cell: &Cell) -> bool {
        matches!(self, Self::Skip(_, record) if record.covered.contains_key(&cell.id))
    }

    pub fn task(&self) -> Option<&Task<'_>> {
        if let Self::Build(task) = self { Some(task) } else { None }
    }

    fn cell(&self) -> &Cell {
        match self {
            Self::Build(task) => task.cell,
            Self::Skip(cell, _) => cell,
        }
    }
}

/// The places in the run of the cells that are `wanted`.
pub fn places(turns: &[Turn], wanted: impl Fn(&Cell) -> bool) -> Vec<usize> {
    (0..turns.len()).filter(|place| wanted(turns[*place].cell())).collect()
}

impl Schedule<'_> {
    /// The run as the coordinator sees it. `permits` are those of each turn's worker.
    pub fn outline(&self, turns: &[Turn], permits: &[Permits]) -> Outline {
        let cell_outline = |(turn, permits): (&Turn, &Permits)| CellOutline {
            flavour: self.lanes.index(turn.cell()),
            holder: permits.holder(),
            up_to_date: match turn {
                Turn::Build(_) => None,
                Turn::Skip(..) => Some(places(turns, |cell| turn.covers(cell))),
            },
            has_library_wheel: turn.cell().flavour.library_wheel.is_some(),
            tests_in_tree: turn.task().is_some_and(Task::tests_in_tree),
        };
        Outline {
            cells: turns.iter().zip(permits).map(cell_outline).collect(),
            has_side_lanes: self.lanes.can_start_empty(turns.iter().filter_map(Turn::task)),
            width: self.width,
        }
    }
}
