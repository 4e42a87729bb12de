//! The one loop over the cells, and the work that overlaps it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Mutex, MutexGuard};
use std::thread::{Scope, ScopedJoinHandle};

use super::build::{BuildStep, Installed};
use super::deliver::DeliverStep;
use super::journal::Journal;
use super::pack::{PackStep, Packed};
use super::record::Delivered;
use super::report::Outcome;
use super::stage::{StageStep, Staged};
use super::task::Task;
use super::test::TestStep;
use crate::error::{Kind, Result};
use crate::event::{Event, Observer, Step};
use crate::fingerprint::{Baseline, Reason, Scanner};
use crate::plan::Cell;
use crate::stage::generate_before_build;
use crate::system::files::empty_folder;
use crate::system::jobs::Jobs;
use crate::system::process;

/// How many wheels may wait for their test while the builds go on. Each takes room in the tree.
const MOST_WAITING: usize = 3;

/// The steps of a run, and the budget under which they overlap.
pub struct Schedule<'a> {
    pub build: BuildStep<'a>,
    pub stage: StageStep<'a>,
    pub pack: PackStep<'a>,
    /// `None` with `--no-test`.
    pub test: Option<TestStep<'a>>,
    pub deliver: DeliverStep<'a>,
    pub jobs: &'a Jobs,
    pub keep_going: bool,
    pub scanner: Mutex<Scanner>,
    /// The ids of the cells for which an earlier cell's wheel will do.
    pub covered: Mutex<BTreeSet<String>>,
    pub journal: &'a Journal<'a>,
}

/// What a run does with one cell.
pub enum Turn<'a> {
    Build(Box<Task<'a>>),
    /// With the cell's id.
    Skip(&'a str, Box<Delivered>),
}

impl Turn<'_> {
    /// Whether it is known before any build that its wheel is for that later cell too.
    pub fn covers(&self, cell: &Cell) -> bool {
        matches!(self, Self::Skip(_, record) if record.covered.contains_key(&cell.id))
    }
}

/// What the loop hands to the thread that finishes the cells in order.
enum Handover<'scope, 'a> {
    Packing(&'a Task<'a>, Result<ScopedJoinHandle<'scope, Result<Packed<'a>>>>),
    Covered,
    Skipped(&'a Delivered),
    /// Dropped when all before it are finished.
    Marker(#[expect(dead_code, reason = "only its drop matters")] SyncSender<()>),
}

impl<'a> Schedule<'a> {
    /// One outcome for each turn, up to where the run stopped.
    pub fn take_turns(&'a self, turns: &'a [Turn<'a>], libraries: &[PathBuf]) -> Vec<Outcome> {
        let tasks =
            turns.iter().filter_map(|turn| if let Turn::Build(task) = turn { Some(task) } else { None });
        let stop_warming = AtomicBool::new(false);
        std::thread::scope(|scope| {
            let (offer, environments) = sync_channel(0);
            let (hand_over, handed) = sync_channel(MOST_WAITING);
            scope.spawn(move || {
                tasks
                    .map(|task| self.prepare_environment(task))
                    .try_for_each(|it| offer.send(it).map_err(drop))
            });
            // A library that cannot be compressed now will say so when a wheel needs it.
            scope.spawn(|| self.pack.packer.warm(libraries, &stop_warming));
            let finisher = scope.spawn(move || self.finish_all(handed));
            self.produce_all(scope, turns, environments, hand_over);
            let outcomes = join(finisher);
            stop_warming.store(true, Ordering::SeqCst);
            outcomes
        })
    }

    fn covered(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.covered.lock().expect("the set is whole")
    }

    /// `None` for a cell that is known by now to need no build.
    fn prepare_environment(&self, task: &Task) -> Option<Result<Installed>> {
        let _permit = self.jobs.take();
        let is_needed = !self.covered().contains(&task.cell.id);
        is_needed.then(|| self.build.environment(task))
    }

    /// The steps that need the tree. The project is scanned around them, to tell whether it held still.
    fn produce(&self, task: &'a Task<'a>, environment: &Installed) -> Result<Staged<'a>> {
        let (cell, source, mut permits) = (task.cell, self.build.source, self.jobs.take());
        empty_folder(&task.scratch())?;
        generate_before_build(&cell.wheel.layout.generate, source, &cell.flavour.tree.build(), &task.values)?;
        let (states, mut scanner) =
            (cell.flavour.tree.states(), self.scanner.lock().expect("the scanner is whole"));
        let (baseline, changes) = Baseline::begin(&states, source, scanner.scan()?, &cell.intent.variables)?;

        let sources = baseline.project.digest.clone();
        let staged =
            self.build.run(task, environment, &sources, &changes, &mut permits).and_then(|mut built| {
                self.journal.add_commands(&cell.id, std::mem::take(&mut built.ran));
                task.step(Step::Stage, || self.stage.run(task, built, sources))
            });
        let edited = scanner.scan().and_then(|after| baseline.end(&states, source, &cell.python(), after));
        let mut staged = staged?;
        let doubt = &mut staged.origin.built.inputs.doubt;
        *doubt = edited?.map(Reason::EditedDuringBuild).or(doubt.take());
        Ok(staged)
    }

    fn pack(&self, task: &Task, staged: Staged<'a>) -> Result<Packed<'a>> {
        let _permit = self.jobs.take();
        self.pack.run(task, staged)
    }

    /// Tests run one at a time, since they may share a port or a GPU.
    fn finish(&self, task: &Task, packed: Packed) -> Result<Delivered> {
        let test = self
            .test
            .as_ref()
            .filter(|_| !task.cell.tests[0].is_skipped)
            .map(|test| (test, self.jobs.take()));
        let tested_on = test.map(|(test, _permit)| test.run(task, &packed)).transpose()?;
        self.deliver.run(task, packed, tested_on.unwrap_or_default())
    }

    fn produce_all<'scope>(
        &'a self,
        scope: &'scope Scope<'scope, '_>,
        turns: &'a [Turn<'a>],
        environments: Receiver<Option<Result<Installed>>>,
        hand_over: SyncSender<Handover<'scope, 'a>>,
    ) -> Option<()>
    where
        'a: 'scope,
    {
        for turn in turns {
            let (id, environment) = match turn {
                Turn::Skip(id, _) => (*id, None),
                Turn::Build(task) => (&*task.cell.id, environments.recv().ok()?),
            };
            let is_covered = self.covered().contains(id);
            let (task, environment) = match (turn, environment) {
                (Turn::Build(task), Some(environment)) if !is_covered => (task, environment),
                (Turn::Skip(_, record), _) if !is_covered => {
                    self.covered().extend(record.covered.keys().cloned());
                    hand_over.send(Handover::Skipped(record)).ok()?;
                    continue;
                }
                _ => {
                    hand_over.send(Handover::Covered).ok()?;
                    continue;
                }
            };
            let staged = environment.and_then(|environment| self.produce(task, &environment));
            let covered = staged.iter().flat_map(|staged| &staged.origin.identity.covered);
            self.covered().extend(covered.map(|later| later.cell.id.clone()));
            let must_stop =
                staged.as_ref().is_err_and(|error| !self.keep_going || error.kind == Kind::Interrupted);
            let packing = staged.map(|staged| scope.spawn(move || self.pack(task, staged)));
            hand_over.send(Handover::Packing(task, packing)).ok().filter(|()| !must_stop)?;
            if task.tests_in_tree() {
                let (marker, dropped) = sync_channel(0);
                hand_over.send(Handover::Marker(marker)).ok()?;
                dropped.recv().unwrap_or_default();
            }
        }
        Some(())
    }

    fn finish_all(&self, handed: Receiver<Handover>) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for handover in handed {
            let outcome = match handover {
                Handover::Marker(_) => continue,
                Handover::Covered => Outcome::Covered,
                Handover::Skipped(record) => Outcome::Skipped(record.wheel.clone(), record.summary.clone()),
                Handover::Packing(task, packing) => {
                    match packing.and_then(join).and_then(|packed| self.finish(task, packed)) {
                        Ok(record) => Outcome::Built(record.wheel, record.summary),
                        Err(error) => {
                            task.log.line(&format!("error: {error}"));
                            Outcome::Failed(error)
                        }
                    }
                }
            };
            if let Outcome::Built(wheel, _) | Outcome::Skipped(wheel, _) = &outcome {
                self.journal.event(Event::Wheel(&wheel.path));
            }
            let must_stop = matches!(outcome, Outcome::Failed(_)) && !self.keep_going;
            outcomes.push(outcome);
            if must_stop {
                // The next cell may be in the middle of a long build.
                if process::check_interrupt().is_ok() {
                    process::interrupt();
                }
                break;
            }
        }
        outcomes
    }
}

fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
