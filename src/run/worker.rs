//! Each cell's thread. It does the step that the coordinator orders, says what came of it, and waits for the next.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Receiver;
use std::time::Instant;

use super::build::Installed;
use super::coordinator::{Coordinator, Done, Event, Inbox, OWN_LANE, Step};
use super::library_wheel::LibraryDraft;
use super::pack::Packed;
use super::produce::Produced;
use super::report::Outcome;
use super::schedule::{Schedule, Turn, places};
use super::stage::Staged;
use super::task::Task;
use super::{abi3, prepare};
use crate::backend::Position;
use crate::error::{Error, Kind, Result};
use crate::event::{self, Observer};
use crate::platform::Os;
use crate::system::jobs::{Need, Permits};
use crate::system::process::check_interrupt;

struct Worker<'a, 'run> {
    schedule: &'a Schedule<'run>,
    coordinator: &'a Coordinator,
    turns: &'a [Turn<'run>],
    /// Its cell's place in the run.
    order: usize,
    steps: Receiver<Step>,
    /// The coordinator puts a job in them for each step, and takes it out again.
    permits: Permits<'a>,
    output: &'a HeldOutput<'a>,
}

/// Why a cell does not get as far as its delivery.
enum Stop {
    Failed(Error),
    Covered,
    Cancelled,
}

/// How one build of a cell has ended.
enum Attempt {
    /// The cell has gone on to its turn.
    Final(Box<Outcome>),
    /// With a note for the user, if the cause is theirs to mend.
    Retry(Done, Option<String>),
}

/// Tells the coordinator if a worker panics, since the others would wait for it for ever.
struct PanicAlarm<'a>(&'a Coordinator);

/// Passes a cell's events on, but holds back what its tools print until `may_show` allows it. So the output of cells
/// that build at once is not mixed.
struct HeldOutput<'a> {
    observer: &'a dyn Observer,
    may_show: &'a (dyn Fn() -> bool + Sync),
    lines: Mutex<Vec<String>>,
}

impl HeldOutput<'_> {
    fn show(&self) {
        let mut lines = self.lines.lock().expect("the lines are whole");
        for line in lines.drain(..) {
            self.observer.event(event::Event::Output(&line));
        }
    }
}

impl Observer for HeldOutput<'_> {
    fn event(&self, event: event::Event<'_>) {
        let event::Event::Output(line) = event else { return self.observer.event(event) };
        self.lines.lock().expect("the lines are whole").push(line.to_owned());
        if (self.may_show)() {
            self.show();
        }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Drop for PanicAlarm<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.tell(Event::Panicked);
        }
    }
}

impl<'run> Schedule<'run> {
    /// Returns one outcome for each turn. Meanwhile it compresses the `libraries`, with the jobs that are left over.
    pub fn run(
        &self,
        coordinator: &Coordinator,
        turns: &[Turn<'run>],
        libraries: &[PathBuf],
    ) -> Vec<Outcome> {
        let permits = Vec::from_iter(turns.iter().map(|_| self.jobs.none()));
        let inboxes = coordinator.start(self.outline(turns, &permits));
        let work = |order: usize, inbox: Inbox, permits: Permits| {
            inbox.cancellation.adopt();
            let may_print = || coordinator.look(|machine| machine.may_print(order));
            let output =
                &HeldOutput { observer: self.journal, may_show: &may_print, lines: Mutex::default() };
            let mut worker =
                Worker { schedule: self, coordinator, turns, order, steps: inbox.steps, permits, output };
            let _alarm = PanicAlarm(coordinator);
            worker.run()
        };
        let stop_warming = AtomicBool::new(false);
        std::thread::scope(|scope| {
            let _alarm = PanicAlarm(coordinator);
            let mut threads = Vec::new();
            for (order, (inbox, permits)) in inboxes.into_iter().zip(permits).enumerate() {
                threads.push(scope.spawn(move || work(order, inbox, permits)));
            }
            // A library that cannot be compressed now will say so when a wheel needs it.
            scope.spawn(|| self.pack.packer.warm(libraries, &stop_warming));
            let ended = Vec::from_iter(threads.into_iter().map(|thread| thread.join()));
            stop_warming.store(true, Ordering::SeqCst);
            ended
                .into_iter()
                .map(|joined| joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }
}

impl Worker<'_, '_> {
    fn run(&mut self) -> Outcome {
        let turn = &self.turns[self.order];
        let mut ended = match turn {
            Turn::Build(task) => self.build(task),
            Turn::Skip(_, record) => {
                self.next_step().map(|_| Outcome::Skipped(record.wheel.clone(), record.summary.clone()))
            }
        };
        if let Err(Stop::Failed(error)) = ended {
            self.tell(Done::Failed { stops_run: self.stops_run(&error) });
            ended = self.next_step().map(|_| Outcome::Failed(error));
        }
        let outcome = match ended {
            Ok(outcome) => outcome,
            Err(Stop::Covered) => Outcome::Covered,
            Err(_) => return Outcome::NotBuilt,
        };

        // It is this cell's turn now.
        self.output.show();
        let mut stops_run = false;
        match (&outcome, turn) {
            (Outcome::Built(wheel, _) | Outcome::Skipped(wheel, _), _) => {
                self.schedule.journal.announce(wheel.files());
            }
            (Outcome::Failed(error), Turn::Build(task)) => {
                task.log.line(&format!("error: {error}"));
                stops_run = self.stops_run(error);
            }
            _ => {}
        }
        self.tell(Done::Finished { stops_run });
        outcome
    }

    /// The only place where a worker waits between steps.
    fn next_step(&self) -> Result<Step, Stop> {
        match self.steps.recv() {
            Ok(Step::ReportCovered) => Err(Stop::Covered),
            Ok(step) => Ok(step),
            Err(_) => Err(Stop::Cancelled),
        }
    }

    fn tell(&self, done: Done) {
        self.coordinator.tell(Event::Done(self.order, done));
    }

    fn stops_run(&self, error: &Error) -> bool {
        !self.schedule.keep_going || error.kind == Kind::Interrupted
    }

    /// Builds the cell as often as it takes, and goes on to its delivery. `own` has the paths of its flavour's tree.
    fn build(&mut self, own: &Task) -> Result<Outcome, Stop> {
        let Schedule { producer, journal, .. } = self.schedule;
        let mut requirements = None;
        let mut reason_for_retry: Option<String> = None;
        loop {
            match self.next_step()? {
                Step::InstallRequirements => {
                    let with_held_output = own.placed(own.cell, own.lane, own.position, self.output);
                    requirements = Some(with_held_output.and_then(|task| producer.build.environment(&task)));
                    self.tell(Done::RequirementsInstalled);
                }
                Step::Build { lane, width } => {
                    if let Some(reason) = reason_for_retry.take() {
                        own.log.line(&reason);
                        journal.note(&format!("{}: {reason}", own.cell.id));
                    }
                    match self.attempt(own, lane, width, requirements.take())? {
                        Attempt::Final(outcome) => return Ok(*outcome),
                        Attempt::Retry(done, reason) => {
                            reason_for_retry = reason;
                            self.tell(done);
                        }
                    }
                }
                step => unreachable!("{step:?} comes after a build"),
            }
        }
    }

    /// A result stands only if it is the one that the flavour's own tree would give, with no other build running.
    fn attempt(
        &mut self,
        own: &Task,
        lane: usize,
        width: usize,
        mut requirements: Option<Result<Installed>>,
    ) -> Result<Attempt, Stop> {
        let Schedule { lanes, producer, journal, .. } = self.schedule;
        let started = Instant::now();
        let mut side = None;
        if lane != OWN_LANE {
            // What was installed ahead is in the flavour's own tree.
            requirements = None;
            match lanes.side(own.cell, lane) {
                Ok(opened) => side = Some(opened),
                Err(error) => return after_failure(lane, error),
            }
        }
        let is_lane_on_trial = self.coordinator.look(|machine| machine.is_lane_on_trial(self.order));
        let position = Position { order: self.order, lanes: width, is_lane_on_trial };
        let task = &match &side {
            Some((cell, side_lane)) => own.placed(cell, side_lane, position, self.output)?,
            None => own.placed(own.cell, own.lane, position, self.output)?,
        };

        let requirements = requirements.unwrap_or_else(|| producer.build.environment(task));
        let produced = requirements.and_then(|installed| producer.run(task, &installed, &mut self.permits));
        journal.add_lane_span(&own.cell.id, lane, started);
        check_interrupt()?;
        let Produced { staged, written } = match produced {
            Ok(produced) => produced,
            Err(error) => return after_failure(lane, error),
        };
        if let Some(file) = &written
            && self.coordinator.look(|machine| machine.had_company(self.order))
        {
            return Ok(self.after_writing_outside(own, lane, file)?);
        }
        let staged = match abi3::explain(task, staged) {
            Ok(staged) => staged,
            Err(error) => return after_failure(lane, error),
        };
        self.allow_lanes(task, &staged);
        Ok(Attempt::Final(Box::new(self.finish(task, staged)?)))
    }

    fn after_writing_outside(&self, own: &Task, lane: usize, file: &Path) -> Result<Attempt> {
        // The tree may hold what another cell wrote there.
        if lane == OWN_LANE {
            own.lane.start_over(prepare::written(&own.lane.tree))?;
        }
        let shown = file.strip_prefix(self.schedule.producer.build.source).unwrap_or(file).display();
        let reason =
            format!("building again, one cell at a time, because {shown} is written during the build");
        Ok(Attempt::Retry(Done::RetrySerially, Some(reason)))
    }

    /// Call while a staged cell still has its lane.
    fn allow_lanes(&self, task: &Task, staged: &Staged) {
        let Schedule { lanes, width, jobs, .. } = self.schedule;
        let flavour = lanes.index(task.cell);
        let cells_left = self.coordinator.look(|machine| machine.cells_without_lane(flavour));
        let covers_others = !staged.origin.identity.covered.is_empty();
        let copies = width.copies(jobs).min(cells_left);
        if let Some(lanes) = lanes.allow_after(task, covers_others, copies) {
            self.coordinator.tell(Event::LanesAllowed { flavour, lanes });
        }
    }

    /// Takes a staged cell from its lane to its delivery.
    fn finish(&mut self, task: &Task, mut staged: Staged) -> Result<Outcome, Stop> {
        let Schedule { lanes, library_wheels, pack, test, .. } = self.schedule;
        let identity = &staged.origin.identity;
        let covers = places(self.turns, |cell| identity.covered.iter().any(|later| later.cell.id == cell.id));
        let has_test = test.is_some() && identity.has_test();
        // Two wheels that cover the same cell would be tested in the same environment.
        let tests_ahead = has_test && covers.is_empty() && may_test_beside_others(task);
        self.tell(Done::Staged { covers });
        // Only now, so that the next cell takes the lane that has the core.
        if staged.origin.built.would_side_lane_pay {
            self.coordinator.tell(Event::SideLanesPay { flavour: lanes.index(task.cell) });
        }

        let library_cells = loop {
            match self.next_step()? {
                Step::HashLibraries => {
                    library_wheels.offer(task, &staged)?;
                    self.tell(Done::LibrariesHashed);
                }
                Step::Pack { library_cells } => break library_cells,
                step => unreachable!("{step:?} is not for a staged cell"),
            }
        };
        let mut library = library_wheels.split(task, &mut staged, &library_cells)?;
        let writes_library = library_cells.first() == Some(&self.order);
        if writes_library && let Some(library) = library.take() {
            library_wheels.write(task.own, library)?;
        }
        let packed = pack.run(task, staged)?;
        let mut tested_ahead = None;
        if tests_ahead {
            self.tell(Done::PackedForTest);
            self.next_step()?;
            tested_ahead = Some(self.test(task, &packed));
            self.tell(Done::Tested);
        } else {
            self.tell(Done::Packed { has_test });
        }

        self.next_step()?;
        self.output.show();
        Ok(self.deliver(task, packed, library, tested_ahead).unwrap_or_else(Outcome::Failed))
    }

    /// Returns the interpreters that the wheel has passed on.
    fn test(&self, task: &Task, packed: &Packed) -> Result<Vec<String>> {
        let Schedule { library_wheels, test, .. } = self.schedule;
        match test {
            Some(test) if packed.origin.identity.has_test() => {
                test.run(task, packed, library_wheels.file(task.cell).as_deref())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// The guard's verdict comes before the test's, also if the wheel has been `tested_ahead`.
    fn deliver(
        &mut self,
        task: &Task,
        mut packed: Packed,
        library: Option<LibraryDraft>,
        tested_ahead: Option<Result<Vec<String>>>,
    ) -> Result<Outcome> {
        let Schedule { library_wheels, sharing, deliver, .. } = self.schedule;
        let cell = task.cell;
        for warning in sharing.credit_and_judge(self.order, &cell.guard, &mut packed.origin.built)? {
            task.warn(&warning);
        }
        // The cell that was to write the library wheel may have failed.
        if let Some(library) = library
            && library_wheels.file(cell).is_none()
        {
            self.permits.wait_for(Need::LAST);
            library_wheels.write(task.own, library)?;
        }
        let tested_on = tested_ahead.unwrap_or_else(|| self.test(task, &packed))?;
        let library_wheel = library_wheels.deliver(cell, deliver.out_dir)?;
        let record = deliver.run(task, packed, tested_on, library_wheel)?;
        Ok(Outcome::Built(record.wheel, record.summary))
    }
}

/// Tests take turns if they may want the same GPU, port or file, or need what an earlier cell writes.
fn may_test_beside_others(task: &Task) -> bool {
    let flavour = &task.cell.flavour;
    let is_serial = flavour.layer.test.or_default().serial.or_default();
    // cibuildwheel runs one test at a time, and its `before-test` runs in the project.
    let is_cibuildwheels = task.cell.tests.iter().any(|test| test.shell.is_some());
    let shares_something = flavour.gpu.is_some() || flavour.library_wheel.is_some() || task.tests_in_tree();
    // Wine's tests share one prefix.
    let is_under_wine = flavour.platform.os == Os::Windows && !flavour.platform.runs_here();
    !(is_serial || is_cibuildwheels || shares_something || is_under_wine)
}

/// A failure in a side lane may be the lane's fault.
fn after_failure(lane: usize, error: Error) -> Result<Attempt, Stop> {
    if lane == OWN_LANE || error.kind == Kind::Interrupted {
        return Err(Stop::Failed(error));
    }
    if error.kind == Kind::NeedlessLane {
        return Ok(Attempt::Retry(Done::LeftNeedlessLane, None));
    }
    let reason = format!("building in the flavour's own tree, after this in a side lane: {}", error.message);
    Ok(Attempt::Retry(Done::RetryInOwnLane, Some(reason)))
}
