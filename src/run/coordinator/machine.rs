//! The state of all cells, lanes, jobs and memory. Events go in and orders come out, with no thread, lock, clock or
//! file in between.
//!
//! # Who waits for what
//!
//! Each cell has a worker, which does one step when it is ordered to, and says what came of it:
//!
//! ```text
//! lane ─▶ Build ─▶ HashLibraries ─▶ other cells ─▶ Pack ─▶ earlier builds ─▶ Test ─▶ turn ─▶ Deliver
//!          └─────── with no library wheel ─────────▶┘└──── if its test must take turns ───▶┘
//! ```
//!
//! Between two steps a cell waits for one of five things. None of these waits can close a circle:
//!
//! - **A job**, before each step that works. Whoever has a job or memory is running. Whoever waits, also inside a
//!   step, has given both back: a build lends its job to its commands, and a command that waits for another lane's
//!   compile holds none. So the queue of the `Accounts` always moves.
//! - **A lane.** Builds end, so lanes come free, and the earliest cell gets the first one. A further lane opens
//!   whenever a job would otherwise be idle, unless a build has found such lanes needless. A cell keeps its lane after
//!   its build only if its test needs the tree. That flavour has a single lane, so all its earlier cells are through.
//! - **The flavour's other cells**, if they share a library wheel. This is the only wait for a *later* cell. So such
//!   cells never keep a lane, are not held back by the wheels that pile up, and do not wait for a cell that comes
//!   after a failure.
//! - **The flavour's earlier builds**, before a test ahead of its turn. One of their wheels may cover the cell, and would
//!   then be tested in the same environment.
//! - **Its turn**, which comes when all earlier cells are finished. Some tests share a port or a GPU, and the output is
//!   to be the same at any `-j`.
//!
//! A failure takes effect in its turn too, since an earlier wheel may yet cover the failed cell. Until then, later
//! cells get no lane. Then they are cancelled. No cell outlives that, so none can meet what a cancelled one has left
//! half done in the caches that they share.
//!
//! Three kinds of build are done again: one that fails in a side lane, one that finds its side lane needless, and one
//! that writes outside its tree beside another. Each takes away its own cause for the rest of the run, so retries end.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::messages::{CellOutline, Done, Event, OWN_LANE, Order, Outline, Step, Width};
use crate::system::jobs::{Accounts, Holder, Need, Notice, Question, Request};

/// How many wheels, beyond one for each lane, may wait for their turn while the builds go on. Each takes room on disk.
const MOST_WAITING: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
enum State {
    WaitsForLane,
    WaitsForJob(Step),
    Working(Step),
    WaitsForOtherCells,
    WaitsForEarlierBuilds,
    /// With the last step, which it is to do then.
    WaitsForTurn(Step),
    /// It has had its turn, or is cancelled.
    Finished,
}

struct Cell {
    outline: CellOutline,
    state: State,
    /// The later cells that its wheel does for, once it has one.
    covers: Vec<usize>,
    is_covered: bool,
    /// Whether its build requirements were installed ahead of its next build.
    has_requirements: bool,
    /// Whether another cell has been in a lane during its latest build.
    had_company: bool,
}

struct Flavour {
    cells: Range<usize>,
    most_lanes: usize,
    /// Whether `most_lanes` is to stay 1.
    is_kept_to_own_lane: bool,
    side_lanes: Worth,
}

/// Whether a flavour's side lanes save more than they cost. It only ever moves down this list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    OnTrial,
    Needless,
    Proved,
}

impl Flavour {
    fn usable_lanes(&self) -> usize {
        if self.side_lanes == Worth::Needless { 1 } else { self.most_lanes }
    }
}

/// See the top of this file.
pub struct Machine {
    accounts: Accounts,
    cells: Vec<Cell>,
    cell_of_holder: BTreeMap<Holder, usize>,
    flavours: Vec<Flavour>,
    width: Width,
    /// The first cell that is not finished.
    turn: usize,
    orders: Vec<Order>,
}

/// The lanes that are in use, while the free ones are given out.
#[derive(Default)]
struct Occupancy {
    /// By flavour and number.
    lanes: BTreeSet<(usize, usize)>,
    builds: usize,
    /// How many earlier cells have been built, and have yet to finish.
    backlog: usize,
}

impl Cell {
    /// The step that it is doing, or will when it has a job.
    fn step(&self) -> Option<&Step> {
        match &self.state {
            State::WaitsForJob(step) | State::Working(step) => Some(step),
            _ => None,
        }
    }

    fn is_building(&self) -> bool {
        matches!(self.step(), Some(Step::Build { .. }))
    }

    fn needs_lane(&self) -> bool {
        self.state == State::WaitsForLane || self.step() == Some(&Step::InstallRequirements)
    }

    fn has_yet_to_be_staged(&self) -> bool {
        self.needs_lane() || self.is_building()
    }

    fn has_undelivered_wheel(&self) -> bool {
        match &self.state {
            State::WaitsForJob(step) | State::Working(step) | State::WaitsForTurn(step) => {
                matches!(step, Step::HashLibraries | Step::Pack { .. } | Step::Test | Step::Deliver { .. })
            }
            State::WaitsForOtherCells | State::WaitsForEarlierBuilds => true,
            State::WaitsForLane | State::Finished => false,
        }
    }

    /// The lane that it builds in, or keeps for its test.
    fn lane(&self) -> Option<usize> {
        if let Some(Step::Build { lane, .. }) = self.step() {
            return Some(*lane);
        }
        let keeps_lane = self.outline.tests_in_tree && !self.outline.has_library_wheel;
        (keeps_lane && self.has_undelivered_wheel()).then_some(OWN_LANE)
    }

    fn will_stop_run(&self) -> bool {
        let fatal = Step::ReportFailure { stops_run: true };
        matches!(&self.state, State::WaitsForTurn(step) | State::Working(step) if *step == fatal)
    }
}

impl Machine {
    pub fn new(accounts: Accounts) -> Self {
        Self {
            accounts,
            cells: Vec::new(),
            cell_of_holder: BTreeMap::new(),
            flavours: Vec::new(),
            width: Width::SERIAL,
            turn: 0,
            orders: Vec::new(),
        }
    }

    pub fn handle(&mut self, event: Event) -> Vec<Order> {
        let concerns_cells = !matches!(event, Event::Budget(..));
        match event {
            Event::Planned(outline) => self.plan(outline),
            Event::Done(cell, done) => self.end_step(cell, done),
            Event::LanesAllowed { flavour, lanes } => self.allow_lanes(flavour, lanes),
            Event::SideLanesPay { flavour } => self.flavours[flavour].side_lanes = Worth::Proved,
            Event::Budget(holder, request) => self.accounts.apply(holder, request),
            Event::Panicked => self.cancel_unfinished_cells(),
        }
        if concerns_cells || self.accounts.has_idle_job() {
            let claimed = self.mark_covered_cells();
            self.give_lanes(&claimed);
            self.note_company();
            self.share_library_wheels();
            self.allow_tests();
            self.give_turn();
        }
        self.give_jobs();
        std::mem::take(&mut self.orders)
    }

    pub fn accounts(&self) -> &Accounts {
        &self.accounts
    }

    /// Whether another cell has been in a lane during this one's latest build.
    pub fn had_company(&self, cell: usize) -> bool {
        self.cells[cell].had_company
    }

    /// Whether the cell is in a side lane that it may give up as needless.
    pub fn is_lane_on_trial(&self, cell: usize) -> bool {
        let cell = &self.cells[cell];
        let is_in_side_lane = cell.lane().is_some_and(|lane| lane != OWN_LANE);
        is_in_side_lane && self.flavours[cell.outline.flavour].side_lanes != Worth::Proved
    }

    /// Whether what the cell's tools print can be shown now, without being mixed with another's.
    pub fn may_print(&self, cell: usize) -> bool {
        self.turn == cell || (self.width.most == 1 && self.cells[cell].has_yet_to_be_staged())
    }

    /// How many of a flavour's cells have yet to get a lane.
    pub fn cells_without_lane(&self, flavour: usize) -> usize {
        self.cells[self.flavours[flavour].cells.clone()].iter().filter(|cell| cell.needs_lane()).count()
    }

    fn plan(&mut self, Outline { cells, has_side_lanes, width }: Outline) {
        self.width = width;
        for (flavour, has_side_lanes) in has_side_lanes.into_iter().enumerate() {
            let start = cells.partition_point(|cell| cell.flavour < flavour);
            let end = cells.partition_point(|cell| cell.flavour <= flavour);
            // A side lane is gone before a test could use it.
            let tests_in_tree = cells[start..end].iter().any(|cell| cell.tests_in_tree);
            self.flavours.push(Flavour {
                cells: start..end,
                most_lanes: if has_side_lanes && !tests_in_tree { usize::MAX } else { 1 },
                is_kept_to_own_lane: tests_in_tree,
                // Lanes that the user has asked for are not on trial.
                side_lanes: if width.least > 1 { Worth::Proved } else { Worth::OnTrial },
            });
        }
        for outline in cells {
            let state = match outline.up_to_date {
                Some(_) => State::WaitsForTurn(Step::ReportUpToDate),
                None => State::WaitsForLane,
            };
            self.cell_of_holder.insert(outline.holder, self.cells.len());
            self.cells.push(Cell {
                covers: outline.up_to_date.clone().unwrap_or_default(),
                outline,
                state,
                is_covered: false,
                has_requirements: false,
                had_company: false,
            });
        }
    }

    fn allow_lanes(&mut self, flavour: usize, lanes: usize) {
        let flavour = &mut self.flavours[flavour];
        if !flavour.is_kept_to_own_lane {
            flavour.most_lanes = lanes;
        }
    }

    fn end_step(&mut self, at: usize, done: Done) {
        let cell = &mut self.cells[at];
        if cell.state == State::Finished {
            // It was cancelled, and has kept its job until its work had stopped.
            self.enter(at, State::Finished);
            return;
        }
        let next = match done {
            Done::RequirementsInstalled => {
                cell.has_requirements = true;
                State::WaitsForLane
            }
            Done::Staged { covers } => {
                cell.covers = covers;
                if cell.outline.has_library_wheel {
                    State::WaitsForJob(Step::HashLibraries)
                } else {
                    State::WaitsForJob(Step::Pack { library_cells: Vec::new() })
                }
            }
            Done::RetryInOwnLane => {
                let flavour = &mut self.flavours[cell.outline.flavour];
                flavour.most_lanes = 1;
                flavour.is_kept_to_own_lane = true;
                State::WaitsForLane
            }
            Done::RetrySerially => {
                self.width = Width::SERIAL;
                State::WaitsForLane
            }
            Done::LeftNeedlessLane => {
                let flavour = &mut self.flavours[cell.outline.flavour];
                flavour.side_lanes = flavour.side_lanes.max(Worth::Needless);
                State::WaitsForLane
            }
            Done::LibrariesHashed => State::WaitsForOtherCells,
            Done::PackedForTest => State::WaitsForEarlierBuilds,
            Done::Tested => State::WaitsForTurn(Step::Deliver { has_test: false }),
            Done::Packed { has_test } => State::WaitsForTurn(Step::Deliver { has_test }),
            Done::Failed { stops_run } => State::WaitsForTurn(Step::ReportFailure { stops_run }),
            Done::Finished { stops_run } => {
                self.turn = at + 1;
                if stops_run {
                    self.cancel_unfinished_cells();
                }
                State::Finished
            }
        };
        self.enter(at, next);
    }

    /// Moves a cell that is not at work. It gives back its job or its place in the queue, and asks for what is next.
    fn enter(&mut self, at: usize, state: State) {
        let request = match &state {
            State::WaitsForJob(Step::Build { .. }) => Request::Question(Question::Wait(Need::FIRST)),
            State::WaitsForJob(_) => Request::Question(Question::Wait(Need::LAST)),
            _ => Request::Notice(Notice::Resize(0)),
        };
        self.accounts.apply(self.cells[at].outline.holder, request);
        self.cells[at].state = state;
    }

    fn start(&mut self, at: usize, step: Step) {
        self.cells[at].state = State::Working(step.clone());
        self.orders.push(Order::Start(at, step));
    }

    fn cancel_unfinished_cells(&mut self) {
        for at in self.turn..self.cells.len() {
            let cell = &mut self.cells[at];
            if matches!(cell.state, State::Working(_)) {
                self.accounts.apply(cell.outline.holder, Request::Notice(Notice::RefuseDescendants));
                cell.state = State::Finished;
            } else {
                self.enter(at, State::Finished);
            }
            self.orders.push(Order::Cancel(at));
        }
        self.turn = self.cells.len();
    }

    /// A wheel covers later cells once it is certain that no earlier wheel covers its own. Until then it only claims
    /// them, and these claimed cells are returned.
    fn mark_covered_cells(&mut self) -> BTreeSet<usize> {
        let mut claimed = BTreeSet::new();
        for flavour in 0..self.flavours.len() {
            let mut is_certain = true;
            for at in self.flavours[flavour].cells.clone() {
                let cell = &mut self.cells[at];
                if cell.is_covered {
                    if !matches!(cell.state, State::Working(_) | State::Finished) {
                        self.enter(at, State::WaitsForTurn(Step::ReportCovered));
                    }
                } else if cell.has_yet_to_be_staged() {
                    is_certain = false;
                } else if is_certain {
                    for later in std::mem::take(&mut cell.covers) {
                        self.cells[later].is_covered = true;
                    }
                } else {
                    claimed.extend(&cell.covers);
                }
            }
        }
        claimed
    }

    /// Gives the free lanes to the earliest cells that can use them.
    fn give_lanes(&mut self, claimed: &BTreeSet<usize>) {
        let mut occupancy = Occupancy::default();
        for cell in &self.cells {
            if let Some(lane) = cell.lane() {
                occupancy.lanes.insert((cell.outline.flavour, lane));
            }
            occupancy.builds += usize::from(cell.is_building());
        }
        let mut is_next_in_line = true;
        for at in self.cells_before_failure() {
            let cell = &self.cells[at];
            occupancy.backlog += usize::from(cell.has_undelivered_wheel());
            if !cell.needs_lane() || cell.is_covered || claimed.contains(&at) {
                continue;
            }
            match self.free_lane(cell, &occupancy) {
                Some(lane) => {
                    occupancy.lanes.insert((cell.outline.flavour, lane));
                    occupancy.builds += 1;
                    self.give_lane(at, lane);
                }
                None if is_next_in_line => {
                    is_next_in_line = false;
                    self.install_ahead(at);
                }
                None => {}
            }
        }
    }

    /// The rule that opens lanes: where this cell may build now, if anywhere.
    fn free_lane(&self, cell: &Cell, occupancy: &Occupancy) -> Option<usize> {
        let Width { least, most } = self.width;
        let is_held_back = occupancy.backlog > MOST_WAITING + most && !cell.outline.has_library_wheel;
        let width = if self.accounts.has_idle_job() { most } else { least };
        if occupancy.builds >= width || is_held_back {
            return None;
        }
        let mut lanes = OWN_LANE..=self.most_lanes(cell);
        lanes.find(|lane| !occupancy.lanes.contains(&(cell.outline.flavour, *lane)))
    }

    fn most_lanes(&self, cell: &Cell) -> usize {
        self.flavours[cell.outline.flavour].usable_lanes().min(self.width.most)
    }

    /// How many cells may come to build at once, with the lanes that the flavours can have now.
    fn most_builds(&self) -> usize {
        let lanes = self.flavours.iter().map(|flavour| flavour.usable_lanes().min(flavour.cells.len()));
        lanes.sum::<usize>().min(self.width.most)
    }

    fn give_lane(&mut self, at: usize, lane: usize) {
        let cell = &mut self.cells[at];
        // The lane stays free for a cell that is still installing, since no later cell may pass it.
        if cell.state != State::Working(Step::InstallRequirements) {
            cell.has_requirements = false;
            cell.had_company = false;
            self.enter(at, State::WaitsForJob(Step::Build { lane, width: self.most_builds() }));
        }
    }

    /// The requirements are installed in a tree, so this is only for a cell that is sure of its lane.
    fn install_ahead(&mut self, at: usize) {
        let cell = &self.cells[at];
        if cell.state == State::WaitsForLane && !cell.has_requirements && self.most_lanes(cell) == 1 {
            self.enter(at, State::WaitsForJob(Step::InstallRequirements));
        }
    }

    fn note_company(&mut self) {
        let building = Vec::from_iter(self.cells.iter_mut().filter(|cell| cell.is_building()));
        if building.len() > 1 {
            for cell in building {
                cell.had_company = true;
            }
        }
    }

    /// Has a flavour's cells packed once the last that can share its library wheel has hashed its libraries.
    fn share_library_wheels(&mut self) {
        let alive = self.cells_before_failure();
        for flavour in 0..self.flavours.len() {
            let cells = self.flavours[flavour].cells.clone();
            let sharing = cells.filter(|at| alive.contains(at) && !self.cells[*at].is_covered);
            let is_awaited =
                |cell: &Cell| cell.has_yet_to_be_staged() || cell.step() == Some(&Step::HashLibraries);
            if sharing.clone().any(|at| is_awaited(&self.cells[at])) {
                continue;
            }
            let ready =
                Vec::from_iter(sharing.filter(|at| self.cells[*at].state == State::WaitsForOtherCells));
            for &at in &ready {
                self.enter(at, State::WaitsForJob(Step::Pack { library_cells: ready.clone() }));
            }
        }
    }

    /// Has each packed wheel tested once no earlier wheel can cover its cell.
    fn allow_tests(&mut self) {
        let alive = self.cells_before_failure();
        for flavour in 0..self.flavours.len() {
            for at in self.flavours[flavour].cells.clone().filter(|at| alive.contains(at)) {
                let cell = &self.cells[at];
                if cell.has_yet_to_be_staged() && !cell.is_covered {
                    break;
                }
                if cell.state == State::WaitsForEarlierBuilds {
                    self.enter(at, State::WaitsForJob(Step::Test));
                }
            }
        }
    }

    /// The unfinished cells, up to the first whose failure is to stop the run.
    fn cells_before_failure(&self) -> Range<usize> {
        let mut unfinished = self.turn..self.cells.len();
        let failed = unfinished.find(|at| self.cells[*at].will_stop_run());
        self.turn..failed.unwrap_or(self.cells.len())
    }

    fn give_turn(&mut self) {
        let Some(Cell { state: State::WaitsForTurn(step), .. }) = self.cells.get(self.turn) else { return };
        let step = step.clone();
        if matches!(step, Step::Deliver { has_test: true }) {
            self.enter(self.turn, State::WaitsForJob(step));
        } else {
            self.start(self.turn, step);
        }
    }

    /// A job that the machine has asked for starts a step. Any other goes to the worker that asked.
    fn give_jobs(&mut self) {
        for answer in self.accounts.hand_out() {
            if let Some(&at) = self.cell_of_holder.get(&answer.holder)
                && let State::WaitsForJob(step) = &self.cells[at].state
            {
                self.start(at, step.clone());
            } else {
                self.orders.push(Order::Answer(answer));
            }
        }
    }
}
