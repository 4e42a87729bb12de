//! Plays the workers and the launchers of a scenario against the machine, in a random order.
//!
//! It keeps its own count of what is at work, so it checks the budget without believing the accounts.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::machine::Machine;
use super::messages::{CellOutline, Done, Event, OWN_LANE, Order, Outline, Step};
use super::scenario_tests::{Ending, Fault, MEMORY, Random, Scenario};
use crate::system::jobs::{Accounts, Answer, Holder, Need, Notice, Question, Request};

/// The lock under which third parties are built. The others are those of objects in the store.
const THIRD_PARTY_LOCK: usize = usize::MAX;

/// One thing that a worker, a build or a command does.
#[derive(Clone, Debug)]
enum Action {
    Ask(Question),
    /// Waits for a job only if joining has brought none.
    EnsureJob(Need),
    Tell(Notice),
    /// Gives its job back if it has to wait.
    Lock(usize),
    Unlock(usize),
    /// Starts a build, or so many commands.
    StartBuild,
    StartCommands(usize),
    /// Blocks until all that it has started has ended.
    AwaitDescendants,
    /// A command has failed, or the guard has objected.
    StopBuild,
    /// Starts a thread that compresses if a job is free.
    StartHelper,
    EndStep(Step),
}

struct Actor {
    cell: usize,
    /// Those that have started it, the outermost first.
    ancestors: Vec<Holder>,
    actions: VecDeque<Action>,
    asked: Option<Question>,
    /// What it is using now.
    jobs: usize,
    memory: u64,
}

pub struct Simulation<'a> {
    scenario: &'a Scenario,
    random: Random,
    machine: Machine,
    /// A cell's worker has the cell's number.
    actors: BTreeMap<Holder, Actor>,
    next_holder: u64,
    locks: BTreeMap<usize, Holder>,
    /// The builds and the workers whose commands get no more jobs.
    refusing: BTreeSet<Holder>,
    /// The cell that needs each tree, by flavour and lane.
    trees: BTreeMap<(usize, usize), usize>,
    building: BTreeSet<usize>,
    /// The cells whose latest build has really run beside another.
    overlapped: BTreeSet<usize>,
    builds: Vec<usize>,
    endings: Vec<Option<Ending>>,
    /// What has happened at least once.
    pub seen: BTreeSet<&'static str>,
}

impl<'a> Simulation<'a> {
    pub fn new(scenario: &'a Scenario, random: Random) -> Self {
        let count = scenario.cells.len();
        let mut simulation = Self {
            scenario,
            random,
            machine: Machine::new(Accounts::new(scenario.jobs, MEMORY)),
            actors: BTreeMap::new(),
            next_holder: count as u64,
            locks: BTreeMap::new(),
            refusing: BTreeSet::new(),
            trees: BTreeMap::new(),
            building: BTreeSet::new(),
            overlapped: BTreeSet::new(),
            builds: vec![0; count],
            endings: vec![None; count],
            seen: BTreeSet::new(),
        };
        let cells = scenario.cells.iter().enumerate().map(|(at, cell)| CellOutline {
            flavour: cell.flavour,
            holder: Holder(at as u64),
            up_to_date: cell.is_up_to_date.then(|| cell.covers.clone()),
            has_library_wheel: cell.has_library_wheel,
            tests_in_tree: cell.tests_in_tree,
        });
        let has_side_lanes = scenario.has_side_lanes.clone();
        simulation.send(Event::Planned(Outline {
            cells: cells.collect(),
            has_side_lanes,
            width: scenario.width,
        }));
        simulation
    }

    /// Goes on until nothing can move, or for so many `moves`.
    pub fn run(&mut self, moves: usize) {
        for _ in 0..moves {
            let ready = Vec::from_iter(self.actors.keys().copied().filter(|holder| self.can_move(*holder)));
            if ready.is_empty() {
                return;
            }
            // Some schedules keep the earliest work waiting for as long as they can.
            let choice = if self.random.one_in(3) { ready.len() - 1 } else { self.random.below(ready.len()) };
            self.make_move(ready[choice]);
            let jobs: usize = self.actors.values().map(|actor| actor.jobs).sum();
            let memory: u64 = self.actors.values().map(|actor| actor.memory).sum();
            assert!(jobs <= self.scenario.jobs, "{jobs} jobs are at work");
            assert!(memory <= MEMORY, "{memory} bytes are in use");
        }
    }

    pub fn send(&mut self, event: Event) {
        for order in self.machine.handle(event) {
            match order {
                Order::Start(cell, step) => self.start_step(cell, step),
                Order::Cancel(cell) => self.cancel(cell),
                Order::Answer(answer) => self.answer(answer),
            }
        }
    }

    /// Checks that nothing is left waiting.
    pub fn endings(&self) -> Vec<Ending> {
        assert_eq!(Vec::from_iter(self.actors.keys()), [&Holder(0); 0], "these wait for ever");
        assert_eq!(self.machine.accounts().jobs_in_use(), 0);
        self.endings.iter().map(|ending| ending.expect("a cell waits for ever")).collect()
    }

    fn can_move(&self, holder: Holder) -> bool {
        let actor = &self.actors[&holder];
        if actor.asked.is_some() {
            return false;
        }
        match actor.actions[0] {
            Action::AwaitDescendants => !self.actors.values().any(|other| other.ancestors.contains(&holder)),
            Action::Lock(lock) => actor.jobs > 0 || !self.locks.contains_key(&lock),
            _ => true,
        }
    }

    fn actor(&mut self, holder: Holder) -> &mut Actor {
        self.actors.get_mut(&holder).unwrap()
    }

    fn set_use(&mut self, holder: Holder, jobs: usize, memory: u64) {
        self.actor(holder).jobs = jobs;
        self.actor(holder).memory = memory;
    }

    fn make_move(&mut self, holder: Holder) {
        let is_command = self.actor(holder).ancestors.len() > 1;
        let is_cancelled = self.endings[self.actors[&holder].cell] == Some(Ending::Cancelled);
        if is_command && (is_cancelled || self.random.one_in(60)) {
            self.seen.insert("a launcher is killed");
            self.abort(holder);
        }
        match self.actor(holder).actions.pop_front().unwrap() {
            Action::Ask(question) => self.ask(holder, question),
            Action::EnsureJob(need) if self.actor(holder).jobs == 0 => self.ask(holder, Question::Wait(need)),
            Action::EnsureJob(_) => {}
            Action::Tell(notice) => self.tell(holder, notice),
            Action::Lock(lock) if self.locks.contains_key(&lock) => {
                self.seen.insert("a wait for a lock");
                self.actor(holder).actions.push_front(Action::Lock(lock));
                self.tell(holder, Notice::Resize(0));
            }
            Action::Lock(lock) => _ = self.locks.insert(lock, holder),
            Action::Unlock(lock) => _ = self.locks.remove(&lock),
            Action::StartBuild => self.start_build(holder),
            Action::StartCommands(count) => {
                for _ in 0..count {
                    self.start_command(holder);
                }
            }
            Action::AwaitDescendants => self.resume(holder),
            Action::StopBuild => {
                let build = self.actor(holder).ancestors[1];
                self.refusing.insert(build);
                self.send(Event::Budget(build, Request::Notice(Notice::RefuseDescendants)));
            }
            Action::StartHelper => {
                let actions = vec![Action::Ask(Question::TryOne), Action::Tell(Notice::Close)];
                let cell = self.actor(holder).cell;
                self.add_actor(cell, Vec::new(), actions);
            }
            Action::EndStep(step) => self.end_step(holder.0 as usize, step),
        }
    }

    fn ask(&mut self, holder: Holder, question: Question) {
        self.set_use(holder, 0, 0);
        self.actor(holder).asked = Some(question);
        self.send(Event::Budget(holder, Request::Question(question)));
    }

    fn tell(&mut self, holder: Holder, notice: Notice) {
        match notice {
            Notice::Resize(jobs) => self.set_use(holder, jobs, 0),
            _ => _ = self.actors.remove(&holder),
        }
        self.send(Event::Budget(holder, Request::Notice(notice)));
    }

    fn answer(&mut self, Answer { holder, jobs }: Answer) {
        match self.actor(holder).asked.take().expect("nobody has asked") {
            Question::Leave => _ = self.actors.remove(&holder),
            Question::Wait(_) if jobs == 0 => {
                assert!(self.is_refused(holder));
                self.seen.insert("a command is refused");
                self.abort(holder);
            }
            Question::Wait(need) => self.set_use(holder, jobs, need.memory.min(MEMORY) * jobs as u64),
            Question::TryOne | Question::Join { .. } => self.set_use(holder, jobs, 0),
        }
    }

    fn is_refused(&self, holder: Holder) -> bool {
        self.actors[&holder].ancestors.iter().any(|ancestor| self.refusing.contains(ancestor))
    }

    /// A command's process ends, and its locks with it. What it has started goes on.
    fn abort(&mut self, holder: Holder) {
        self.locks.retain(|_, owner| *owner != holder);
        let actions = &mut self.actor(holder).actions;
        actions.retain(|action| matches!(action, Action::Ask(Question::Join { .. } | Question::Leave)));
    }

    /// A parent goes on after its children. It counts as a job, unless its build is only winding down.
    fn resume(&mut self, holder: Holder) {
        if !self.is_refused(holder) && !self.refusing.contains(&holder) {
            self.set_use(holder, 1, 0);
        }
    }

    fn add_actor(&mut self, cell: usize, ancestors: Vec<Holder>, actions: Vec<Action>) {
        let actor = Actor { cell, ancestors, actions: actions.into(), asked: None, jobs: 0, memory: 0 };
        self.actors.insert(Holder(self.next_holder), actor);
        self.next_holder += 1;
    }

    fn start_build(&mut self, worker: Holder) {
        let mut actions = vec![Action::Ask(Question::Join { build: worker, parent: worker })];
        for _ in 0..self.random.below(3) {
            actions.extend([Action::StartCommands(1 + self.random.below(3)), Action::AwaitDescendants]);
        }
        actions.push(Action::Ask(Question::Leave));
        self.set_use(worker, 0, 0);
        self.add_actor(worker.0 as usize, vec![worker], actions);
    }

    fn start_command(&mut self, parent: Holder) {
        let mut ancestors = self.actor(parent).ancestors.clone();
        ancestors.push(parent);
        let need = self.random.need();
        let mut actions = vec![
            Action::Ask(Question::Join { build: ancestors[1], parent }),
            Action::EnsureJob(Need { time: need.time, ..Need::FIRST }),
        ];
        if ancestors.len() < 4 && self.random.one_in(4) {
            self.seen.insert("a nested build");
            let commands = Action::StartCommands(1 + self.random.below(3));
            actions.extend([Action::Ask(Question::Wait(need)), commands, Action::AwaitDescendants]);
        } else {
            let object = self.random.below(3);
            actions.extend([Action::Lock(object), Action::Ask(Question::Wait(need))]);
            if self.random.one_in(8) {
                // The kernel kills the compiler twice.
                let again = |memory| Action::Ask(Question::Wait(Need { memory, most: 1, ..need }));
                actions.extend([again(MEMORY / 2), again(u64::MAX)]);
            }
            actions.push(Action::Unlock(object));
        }
        if self.random.one_in(30) {
            actions.push(Action::StopBuild);
        }
        actions.push(Action::Ask(Question::Leave));
        self.set_use(parent, 0, 0);
        let cell = self.actor(parent).cell;
        self.add_actor(cell, ancestors, actions);
    }

    fn start_step(&mut self, at: usize, step: Step) {
        assert_eq!(self.endings[at], None, "cell {at} is ordered to {step:?}");
        let flavour = self.scenario.cells[at].flavour;
        let mut actions = Vec::new();
        let mut jobs = 1;
        match &step {
            Step::InstallRequirements => _ = self.seen.insert("installing ahead"),
            Step::HashLibraries => {}
            Step::Test => {
                assert!(!self.scenario.is_covered(at), "cell {at} is tested though another covers it");
                self.seen.insert("a test ahead of its turn");
            }
            Step::Build { lane, .. } => actions = self.enter_lane(at, *lane),
            Step::Pack { library_cells } => {
                assert_eq!(*library_cells, self.scenario.library_cells(flavour));
                actions.push(Action::StartHelper);
            }
            last => {
                assert!(self.endings[..at].iter().all(Option::is_some), "cell {at} is out of turn");
                jobs = usize::from(*last == Step::Deliver { has_test: true });
            }
        }
        actions.push(Action::EndStep(step));
        let worker =
            Actor { cell: at, ancestors: Vec::new(), actions: actions.into(), asked: None, jobs, memory: 0 };
        assert!(self.actors.insert(Holder(at as u64), worker).is_none(), "cell {at} is given two steps");
    }

    /// Returns what the worker does there.
    fn enter_lane(&mut self, at: usize, lane: usize) -> Vec<Action> {
        let cell = &self.scenario.cells[at];
        assert_eq!(self.trees.insert((cell.flavour, lane), at), None, "cell {at} is given a tree in use");
        assert!(lane == OWN_LANE || !cell.tests_in_tree);
        self.builds[at] += 1;
        let most_builds = if cell.finds_side_lane_needless { 4 } else { 3 };
        assert!(self.builds[at] <= most_builds, "cell {at} is built over and over");
        self.building.insert(at);
        assert!(self.building.len() <= self.scenario.width.most);
        if self.building.len() > self.scenario.width.least {
            self.seen.insert("a lane for an idle job");
        }
        self.overlapped.remove(&at);
        if self.building.len() > 1 {
            self.overlapped.extend(&self.building);
        }

        let mut actions = Vec::new();
        if self.random.one_in(10) {
            let all = Need { least: self.scenario.jobs, most: self.scenario.jobs, ..Need::FIRST };
            actions.extend([
                Action::Lock(THIRD_PARTY_LOCK),
                Action::Ask(Question::Wait(all)),
                Action::Tell(Notice::Resize(1)),
                Action::Unlock(THIRD_PARTY_LOCK),
            ]);
        }
        actions.extend([Action::StartBuild, Action::AwaitDescendants]);
        actions
    }

    fn cancel(&mut self, cell: usize) {
        assert_eq!(self.endings[cell].replace(Ending::Cancelled), None);
        self.refusing.insert(Holder(cell as u64));
        if self.building.contains(&cell) {
            self.seen.insert("a build is cancelled");
        }
    }

    fn end_step(&mut self, at: usize, step: Step) {
        let cell = &self.scenario.cells[at];
        let stops_run = !self.scenario.keep_going;
        let done = match step {
            _ if self.endings[at] == Some(Ending::Cancelled) => Done::Failed { stops_run: true },
            Step::InstallRequirements => Done::RequirementsInstalled,
            Step::Build { lane, .. } => self.leave_lane(at, lane),
            Step::HashLibraries if cell.fault == Some(Fault::Hashing) => Done::Failed { stops_run },
            Step::HashLibraries => Done::LibrariesHashed,
            Step::Pack { .. } if cell.fault == Some(Fault::Packing) => Done::Failed { stops_run },
            Step::Pack { .. } if cell.tests_ahead => Done::PackedForTest,
            Step::Test => Done::Tested,
            Step::Pack { .. } => Done::Packed { has_test: cell.has_test },
            Step::Deliver { .. } if cell.fault.is_none() => self.finish(at, Ending::Delivered),
            Step::Deliver { .. } | Step::ReportFailure { .. } => self.finish(at, Ending::Failed),
            Step::ReportUpToDate => self.finish(at, Ending::UpToDate),
            Step::ReportCovered => self.finish(at, Ending::Covered),
        };
        // A test in the tree needs it from the build to the end.
        let goes_on_to_test =
            matches!(done, Done::Staged { .. } | Done::Packed { .. } | Done::PackedForTest | Done::Tested);
        let needs_tree = cell.tests_in_tree && !cell.has_library_wheel && goes_on_to_test;
        if !needs_tree {
            self.trees.retain(|_, user| *user != at);
        }
        self.actors.remove(&Holder(at as u64));
        self.send(Event::Done(at, done));
    }

    fn leave_lane(&mut self, at: usize, lane: usize) -> Done {
        let cell = &self.scenario.cells[at];
        let had_company = self.machine.had_company(at);
        assert!(had_company || !self.overlapped.contains(&at));
        let done = if cell.finds_side_lane_needless && self.machine.is_lane_on_trial(at) {
            self.seen.insert("a needless lane");
            Done::LeftNeedlessLane
        } else if cell.writes_outside && had_company {
            self.seen.insert("a retry in series");
            Done::RetrySerially
        } else if lane != OWN_LANE && (cell.fails_in_side_lane || cell.fault == Some(Fault::Build)) {
            self.seen.insert("a retry in the own lane");
            Done::RetryInOwnLane
        } else if cell.fault == Some(Fault::Build) {
            Done::Failed { stops_run: !self.scenario.keep_going }
        } else {
            self.open_more_lanes(cell.flavour);
            Done::Staged { covers: cell.covers.clone() }
        };
        self.building.remove(&at);
        done
    }

    fn open_more_lanes(&mut self, flavour: usize) {
        if !self.scenario.has_side_lanes[flavour] && self.random.one_in(4) {
            let lanes = 2 + self.random.below(2);
            self.send(Event::LanesAllowed { flavour, lanes });
        }
        if self.random.one_in(4) {
            self.send(Event::SideLanesPay { flavour });
        }
    }

    fn finish(&mut self, at: usize, ending: Ending) -> Done {
        self.endings[at] = Some(ending);
        Done::Finished { stops_run: ending == Ending::Failed && !self.scenario.keep_going }
    }
}
