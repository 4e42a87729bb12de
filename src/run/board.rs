//! Which cell builds when, and in which lane. It only keeps account: each cell's own thread does the work.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex, MutexGuard};

/// How many wheels may wait for their test while the builds go on. Each takes room in a tree.
const MOST_WAITING: usize = 3;

/// The flavour's own tree. Side lanes have the numbers after it.
pub const OWN_LANE: usize = 1;

/// The state of every cell of a run.
pub struct Board {
    state: Mutex<State>,
    changed: Condvar,
}

/// A cell, as the board knows it.
pub struct Entry {
    pub id: String,
    /// Its flavour's index.
    pub flavour: usize,
    /// If its wheel is up to date: the later cells that this is for too.
    pub skipped: Option<Vec<String>>,
    /// Whether an earlier cell's wheel may turn out to do for it.
    pub may_be_covered: bool,
    /// Whether the earlier cells of its flavour cannot finish before it is built.
    pub is_awaited: bool,
}

/// What a cell's thread is to do.
#[derive(Debug, PartialEq, Eq)]
pub enum Call {
    /// It is next, so it can install its build requirements.
    Prepare,
    Build(usize),
    /// It is up to date or covered, or the run has stopped.
    Rest,
}

/// How a cell's time in a lane has ended.
pub enum Exit {
    /// With the ids of the later cells that its wheel is for too.
    Staged {
        covered: Vec<String>,
        holds_lane: bool,
    },
    Failed {
        stops_run: bool,
    },
    /// It must be built again, and its flavour can have no side lanes.
    ToOwnLane,
    /// It must be built again, and cells must take turns.
    ToSolitude,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Waiting,
    Building(usize),
    /// Its test needs this lane's tree.
    Holding(usize),
    Built {
        stops_run: bool,
    },
    Resting,
}

struct State {
    cells: Vec<(Entry, Phase)>,
    /// The most lanes of each flavour, and of all together.
    lanes: Vec<usize>,
    limit: usize,
    takes_turns: bool,
    /// The cells that have been building beside another.
    accompanied: BTreeSet<usize>,
    covered: BTreeSet<String>,
    /// How many cells have had their turn at the output folder.
    finished: usize,
    is_closed: bool,
}

impl Board {
    pub fn new(entries: Vec<Entry>, lanes: Vec<usize>, limit: usize) -> Self {
        let cells = entries.into_iter().map(|entry| (entry, Phase::Waiting)).collect();
        let (takes_turns, accompanied, covered, finished, is_closed) = Default::default();
        let mut state = State { cells, lanes, limit, takes_turns, accompanied, covered, finished, is_closed };
        state.dispatch();
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    pub fn wait_for_call(&self, cell: usize, is_prepared: bool) -> Call {
        let state = self.changed.wait_while(self.state(), |state| state.call(cell, is_prepared).is_none());
        state.expect("the board is whole").call(cell, is_prepared).expect("it was waited for")
    }

    /// Waits until all earlier cells are finished. `None` if the run has stopped; else whether the cell is covered.
    pub fn wait_for_turn(&self, cell: usize) -> Option<bool> {
        let state = self.changed.wait_while(self.state(), |state| !state.is_closed && state.finished < cell);
        let state = state.expect("the board is whole");
        (!state.is_closed).then(|| state.covered.contains(&state.cells[cell].0.id))
    }

    /// The most cells that may build at once.
    pub fn limit(&self) -> usize {
        self.state().limit
    }

    pub fn had_company(&self, cell: usize) -> bool {
        self.state().accompanied.contains(&cell)
    }

    pub fn is_first_unfinished(&self, cell: usize) -> bool {
        self.state().finished == cell
    }

    /// How many cells have yet to build: of one flavour, or of all.
    pub fn waiting(&self, flavour: Option<usize>) -> usize {
        let is_counted =
            |it: &Entry| it.skipped.is_none() && flavour.is_none_or(|flavour| it.flavour == flavour);
        self.state()
            .cells
            .iter()
            .filter(|(entry, phase)| *phase == Phase::Waiting && is_counted(entry))
            .count()
    }

    pub fn raise_limit(&self, limit: usize) {
        self.change(|state| state.limit = if state.takes_turns { 1 } else { limit.max(state.limit) });
    }

    pub fn allow_lanes(&self, flavour: usize, count: usize) {
        self.change(|state| state.lanes[flavour] = count);
    }

    pub fn leave_lane(&self, cell: usize, exit: Exit) {
        self.change(|state| {
            let (Entry { flavour, .. }, phase) = &mut state.cells[cell];
            *phase = match (exit, *phase) {
                (Exit::Staged { covered, holds_lane }, phase) => {
                    state.covered.extend(covered);
                    match phase {
                        Phase::Building(lane) if holds_lane => Phase::Holding(lane),
                        _ => Phase::Built { stops_run: false },
                    }
                }
                (Exit::Failed { stops_run }, _) => Phase::Built { stops_run },
                (Exit::ToOwnLane, _) => {
                    state.lanes[*flavour] = 1;
                    Phase::Waiting
                }
                (Exit::ToSolitude, _) => {
                    (state.limit, state.takes_turns) = (1, true);
                    Phase::Waiting
                }
            };
            state.accompanied.remove(&cell);
        });
    }

    /// Ends a cell's turn.
    pub fn finish(&self, cell: usize) {
        self.change(|state| (state.cells[cell].1, state.finished) = (Phase::Resting, cell + 1));
    }

    /// No cell gets a lane or a turn after this.
    pub fn close(&self) {
        self.change(|state| state.is_closed = true);
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state();
        change(&mut state);
        state.dispatch();
        self.changed.notify_all();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("the board is whole")
    }
}

impl State {
    fn call(&self, cell: usize, is_prepared: bool) -> Option<Call> {
        let is_next = || self.cells.iter().position(|(_, phase)| *phase == Phase::Waiting) == Some(cell);
        match &self.cells[cell] {
            _ if self.is_closed => Some(Call::Rest),
            (_, Phase::Building(lane)) => Some(Call::Build(*lane)),
            (entry, Phase::Waiting) => {
                let stays = self.limit == 1 || self.lanes[entry.flavour] == 1;
                (!is_prepared && stays && entry.skipped.is_none() && is_next()).then_some(Call::Prepare)
            }
            _ => Some(Call::Rest),
        }
    }

    /// Gives the free lanes to the first cells that can have them.
    fn dispatch(&mut self) {
        let (mut building, mut taken) = (Vec::new(), BTreeSet::new());
        for (at, (entry, phase)) in self.cells.iter().enumerate() {
            if let Phase::Building(lane) | Phase::Holding(lane) = phase {
                taken.insert((entry.flavour, *lane));
                building.extend(matches!(phase, Phase::Building(_)).then_some(at));
            }
        }
        // The flavours of which an earlier cell has yet to be staged, and those in which that holds later cells back.
        let (mut unstaged, mut held_back, mut backlog) = (BTreeSet::new(), BTreeSet::new(), 0);
        for (at, (entry, phase)) in self.cells.iter_mut().enumerate() {
            let (flavour, is_covered) = (entry.flavour, self.covered.contains(&entry.id));
            match (*phase, &entry.skipped) {
                (Phase::Built { stops_run: true }, _) if !is_covered => break,
                (Phase::Built { .. } | Phase::Holding(_), _) => backlog += 1,
                (Phase::Waiting, _) if is_covered => *phase = Phase::Resting,
                (Phase::Waiting, _) if held_back.contains(&flavour) => {}
                (Phase::Waiting, Some(_)) if entry.may_be_covered && unstaged.contains(&flavour) => {
                    held_back.insert(flavour);
                }
                (Phase::Waiting, Some(covered)) => {
                    self.covered.extend(covered.iter().cloned());
                    *phase = Phase::Resting;
                }
                (Phase::Waiting, None)
                    if building.len() < self.limit
                        && (backlog <= MOST_WAITING + self.limit || entry.is_awaited) =>
                {
                    let mut lanes = OWN_LANE..=self.lanes[flavour].min(self.limit);
                    if let Some(lane) = lanes.find(|lane| taken.insert((flavour, *lane))) {
                        *phase = Phase::Building(lane);
                        building.push(at);
                    }
                }
                _ => {}
            }
            unstaged.extend(matches!(phase, Phase::Waiting | Phase::Building(_)).then_some(flavour));
        }
        self.accompanied.extend(building.iter().filter(|_| building.len() > 1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn board(flavours: &[usize], lanes: usize, limit: usize) -> Board {
        let entry = |(at, flavour): (usize, &usize)| Entry {
            id: at.to_string(),
            flavour: *flavour,
            skipped: None,
            may_be_covered: false,
            is_awaited: false,
        };
        Board::new(flavours.iter().enumerate().map(entry).collect(), vec![lanes; 2], limit)
    }

    /// Each cell's lane, or 0.
    fn lanes(board: &Board) -> Vec<usize> {
        let lane = |(_, phase): &(Entry, Phase)| if let Phase::Building(lane) = phase { *lane } else { 0 };
        board.state().cells.iter().map(lane).collect()
    }

    fn staged() -> Exit {
        Exit::Staged { covered: Vec::new(), holds_lane: false }
    }

    #[test]
    fn a_cell_that_is_sent_back_waits_for_its_own_tree_and_lets_other_flavours_pass() {
        let board = board(&[0, 0, 0, 1], usize::MAX, 2);
        assert_eq!(lanes(&board), [1, 2, 0, 0]);
        board.leave_lane(1, Exit::ToOwnLane);
        assert_eq!(lanes(&board), [1, 0, 0, 1]);
        board.leave_lane(0, staged());
        assert_eq!(lanes(&board), [0, 1, 0, 1]);
    }

    #[test]
    fn solitude_waits_for_all_builds_to_end_and_lasts() {
        let board = board(&[0, 0, 1], usize::MAX, 3);
        board.leave_lane(0, Exit::ToSolitude);
        board.leave_lane(2, staged());
        board.raise_limit(3);
        assert_eq!(lanes(&board), [0, 2, 0]);
        board.leave_lane(1, Exit::ToSolitude);
        assert_eq!((lanes(&board), board.had_company(0)), (vec![1, 0, 0], false));
    }

    #[test]
    fn a_failure_holds_back_only_later_cells() {
        let board = board(&[0, 0, 1, 1], 1, 2);
        board.leave_lane(2, Exit::Failed { stops_run: true });
        board.leave_lane(0, staged());
        assert_eq!(lanes(&board), [0, 1, 0, 0]);
    }
}
