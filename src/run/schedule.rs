//! Takes each cell through its steps, on a thread of its own. They build side by side, and finish in order.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::board::{Board, Call, Entry, Exit, OWN_LANE};
use super::build::Installed;
use super::coordinator::Coordinator;
use super::deliver::DeliverStep;
use super::held::HeldOutput;
use super::journal::Journal;
use super::lanes::Lanes;
use super::library_wheel::LibraryWheels;
use super::pack::{PackStep, Packed};
use super::prepare;
use super::produce::{Produced, Producer};
use super::record::Delivered;
use super::report::Outcome;
use super::stage::Staged;
use super::task::Task;
use super::test::TestStep;
use super::width::Width;
use crate::backend::Sharing;
use crate::error::{Error, Kind, Result};
use crate::event::Observer;
use crate::plan::Cell;
use crate::system::jobs::{Jobs, Need};
use crate::system::process;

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

/// A cell that is to be built again.
struct Setback {
    exit: Exit,
    note: String,
}

/// Stops the run if a cell's thread panics, since the others would wait for it for ever.
struct Alarm<'a>(&'a Board, &'a LibraryWheels);

impl Turn<'_> {
    /// Whether it is known before any build that its wheel is for that later cell too.
    pub fn covers(&self, cell: &Cell) -> bool {
        matches!(self, Self::Skip(_, record) if record.covered.contains_key(&cell.id))
    }

    pub fn task(&self) -> Option<&Task<'_>> {
        if let Self::Build(task) = self { Some(task) } else { None }
    }

    fn entry(&self, lanes: &Lanes) -> Entry {
        let (cell, skipped) = match self {
            Self::Build(task) => (task.cell, None),
            Self::Skip(cell, record) => (*cell, Some(record.covered.keys().cloned().collect())),
        };
        Entry {
            id: cell.id.clone(),
            flavour: lanes.index(cell),
            skipped,
            may_be_covered: cell.build.makes_wheel,
            is_awaited: cell.flavour.library_wheel.is_some(),
        }
    }
}

impl Drop for Alarm<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.close();
            self.1.withdraw(|_| true);
        }
    }
}

impl Schedule<'_> {
    pub fn run(mut self, _coordinator: &Coordinator, turns: &[Turn], libraries: &[PathBuf]) -> Vec<Outcome> {
        let built = turns.iter().enumerate().filter_map(|(order, turn)| Some((order, turn.task()?.cell)));
        self.library_wheels = LibraryWheels::new(built);
        self.take_turns(turns, libraries)
    }

    /// One outcome for each turn.
    pub fn take_turns(&self, turns: &[Turn], libraries: &[PathBuf]) -> Vec<Outcome> {
        let entries = turns.iter().map(|turn| turn.entry(&self.lanes)).collect();
        let allowed = self.lanes.at_start(turns.iter().filter_map(Turn::task));
        let (board, stop_warming) = (&Board::new(entries, allowed, self.width.first), AtomicBool::new(false));
        std::thread::scope(|scope| {
            // A library that cannot be compressed now will say so when a wheel needs it.
            scope.spawn(|| self.pack.packer.warm(libraries, &stop_warming));
            let spawn = |(order, turn)| scope.spawn(move || self.take_turn(board, order, turn));
            let threads = Vec::from_iter(turns.iter().enumerate().map(spawn));
            let outcomes = Vec::from_iter(threads.into_iter().map(|thread| thread.join()));
            stop_warming.store(true, Ordering::SeqCst);
            outcomes
                .into_iter()
                .map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }

    fn take_turn(&self, board: &Board, order: usize, turn: &Turn) -> Outcome {
        let _alarm = Alarm(board, &self.library_wheels);
        let may_show = || board.limit() == 1 || board.is_first_unfinished(order);
        let output = HeldOutput::new(self.journal, &may_show);
        let outcome = match turn {
            Turn::Build(task) => self.build(board, order, task, &output),
            Turn::Skip(_, record) => {
                in_turn(board, order, || Outcome::Skipped(record.wheel.clone(), record.summary.clone()))
            }
        };
        if !matches!(outcome, Outcome::NotBuilt) {
            output.show();
        }
        match &outcome {
            Outcome::Built(wheel, _) | Outcome::Skipped(wheel, _) => self.journal.announce(wheel.files()),
            Outcome::Failed(error) if self.stops_run(error) => {
                board.close();
                // Other cells may be in the middle of a long build.
                if process::check_interrupt().is_ok() {
                    process::interrupt();
                }
            }
            Outcome::NotBuilt => return outcome,
            Outcome::Failed(_) | Outcome::Covered => {}
        }
        board.finish(order);
        outcome
    }

    fn stops_run(&self, error: &Error) -> bool {
        !self.keep_going || error.kind == Kind::Interrupted
    }

    /// It ends in the cell's turn, unless the run has stopped.
    fn build(&self, board: &Board, order: usize, own: &Task, output: &HeldOutput) -> Outcome {
        let (mut prepared, mut note) = (None, None::<String>);
        loop {
            let number = match board.wait_for_call(order, prepared.is_some()) {
                Call::Build(number) => number,
                Call::Rest => {
                    self.library_wheels.withdraw(|other| other == order);
                    return in_turn(board, order, || Outcome::NotBuilt);
                }
                Call::Prepare => {
                    let _permit = self.jobs.take_for(Need::LAST);
                    prepared = Some(self.producer.build.environment(own));
                    continue;
                }
            };
            if let Some(note) = note.take() {
                own.log.line(&note);
                self.journal.note(&format!("{}: {note}", own.cell.id));
            }
            let (started, environment) = (Instant::now(), prepared.take().filter(|_| number == OWN_LANE));
            let side = (number != OWN_LANE).then(|| self.lanes.side(own.cell, number)).transpose();
            let task = side.as_ref().map_err(Error::clone).and_then(|side| {
                let (cell, lane) = side.as_ref().map_or((own.cell, own.lane), |(cell, lane)| (cell, lane));
                own.placed(cell, lane, order, board.limit(), output)
            });
            let produced =
                task.as_ref().map_err(Error::clone).and_then(|task| self.produce(board, task, environment));
            self.journal.add_lane_span(&own.cell.id, number, started);
            match self.judge(number, own, produced) {
                Ok(staged) => return self.finish(board, order, own, &task, staged, output),
                Err(setback) => {
                    note = Some(setback.note);
                    board.leave_lane(order, setback.exit);
                }
            }
        }
    }

    /// Its `written` is left only if another cell was building too.
    fn produce<'t>(
        &'t self,
        board: &Board,
        task: &'t Task<'t>,
        environment: Option<Result<Installed>>,
    ) -> Result<Produced<'t>> {
        let (mut permits, start, worked) = (self.jobs.take(), Instant::now(), self.worked());
        let environment = environment.unwrap_or_else(|| self.producer.build.environment(task))?;
        let mut produced = self.producer.run(task, &environment, &mut permits)?;
        let writes_outside = produced.written.is_some();
        produced.written.take_if(|_| !board.had_company(task.order));
        if produced.staged.is_ok() && produced.written.is_none() {
            let worked = self.worked() - worked;
            let idle = (start.elapsed() * self.jobs.limit() as u32).saturating_sub(worked);
            let limit = self.width.after(worked, idle, self.sharing.keying(), board.waiting(None));
            let flavour = self.lanes.index(task.cell);
            let copies = self.lanes.copy(task, limit.min(board.waiting(Some(flavour))));
            copies.into_iter().for_each(|count| board.allow_lanes(flavour, count));
            // A build that writes outside its tree would only be sent back.
            board.raise_limit(if writes_outside { 1 } else { limit });
        }
        Ok(produced)
    }

    fn worked(&self) -> Duration {
        self.jobs.worked().last().map_or(Duration::ZERO, |(_, worked)| *worked)
    }

    /// A result stands only if it is the one that the flavour's own tree would give, with no other build running.
    fn judge<'t>(
        &self,
        lane: usize,
        own: &Task,
        produced: Result<Produced<'t>>,
    ) -> Result<Result<Staged<'t>>, Setback> {
        let Produced { staged, written } =
            produced.unwrap_or_else(|error| Produced { staged: Err(error), written: None });
        match (staged, written) {
            _ if process::check_interrupt().is_err() => Ok(Err(Error::interrupted())),
            (_, Some(file)) => {
                let shown = file.strip_prefix(self.producer.build.source).unwrap_or(&file).display();
                let note = format!(
                    "building again, one cell at a time, because {shown} is written during the build"
                );
                let cleared =
                    (lane == OWN_LANE).then(|| own.lane.start_over(prepare::written(&own.lane.tree)));
                match cleared {
                    Some(Err(error)) => Ok(Err(error)),
                    _ => Err(Setback { exit: Exit::ToSolitude, note }),
                }
            }
            (Err(error), _) if lane != OWN_LANE => {
                let note = format!(
                    "building in the flavour's own tree, after this in a side lane: {}",
                    error.message
                );
                Err(Setback { exit: Exit::ToOwnLane, note })
            }
            (staged, _) => Ok(staged),
        }
    }

    /// Frees the lane and packs the wheel. Tests run in turn, since they may share a port or a GPU.
    fn finish(
        &self,
        board: &Board,
        order: usize,
        own: &Task,
        task: &Result<Task>,
        staged: Result<Staged>,
        output: &HeldOutput,
    ) -> Outcome {
        let exit = match &staged {
            Ok(staged) => Exit::Staged {
                covered: staged.origin.identity.covered.iter().map(|later| later.cell.id.clone()).collect(),
                holds_lane: own.tests_in_tree(),
            },
            Err(error) => Exit::Failed { stops_run: self.stops_run(error) },
        };
        board.leave_lane(order, exit);
        let task = task.as_ref().unwrap_or(own);
        let staged =
            staged.and_then(|mut it| self.library_wheels.split(task, &mut it, self.jobs).map(|()| it));
        if let Err(error) = &staged {
            self.library_wheels.withdraw(|other| other == order || other > order && self.stops_run(error));
        }
        let packed = staged.and_then(|staged| {
            let _permit = self.jobs.take_for(Need::LAST);
            self.pack.run(task, staged)
        });
        in_turn(board, order, || {
            output.show();
            match packed.and_then(|packed| self.deliver(task, packed)) {
                Ok(record) => Outcome::Built(record.wheel, record.summary),
                Err(error) => {
                    task.log.line(&format!("error: {error}"));
                    Outcome::Failed(error)
                }
            }
        })
    }

    fn deliver(&self, task: &Task, mut packed: Packed) -> Result<Delivered> {
        let Task { cell, order, .. } = task;
        let warnings = self.sharing.settle(&cell.flavour, *order, &cell.guard, &mut packed.origin.built)?;
        warnings.iter().for_each(|warning| task.warn(warning));
        let test =
            self.test.as_ref().filter(|_| packed.origin.identity.tests.iter().any(|it| !it.is_skipped));
        let (test, library_wheel) =
            (test.map(|it| (it, self.jobs.take_for(Need::LAST))), self.library_wheels.file(cell));
        let tested_on =
            test.map(|(test, _permit)| test.run(task, &packed, library_wheel.as_deref())).transpose()?;
        let library_wheel = self.library_wheels.deliver(cell, self.deliver.out_dir)?;
        self.deliver.run(task, packed, tested_on.unwrap_or_default(), library_wheel)
    }
}

fn in_turn(board: &Board, order: usize, finish: impl FnOnce() -> Outcome) -> Outcome {
    match board.wait_for_turn(order) {
        None => Outcome::NotBuilt,
        Some(true) => Outcome::Covered,
        Some(false) => finish(),
    }
}
