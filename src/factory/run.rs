//! The one loop over the cells, and the work that overlaps it.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{Scope, ScopedJoinHandle};

use super::finish::Packed;
use super::journal::Journal;
use super::metadata::Description;
use super::report::Outcome;
use super::resume::{Record, Settings};
use super::workplace::Workplace;
use super::{Cell, Manner, Project, Selection};
use crate::backend::BuildTools;
use crate::error::{Kind, Result};
use crate::event::{Event, Observer, Step};
use crate::fingerprint::Scanner;
use crate::platform::Platform;
use crate::python::BuildEnvironment;
use crate::system::jobs::Jobs;
use crate::system::process::{self, Log};
use crate::toolchain::Tools;
use crate::uv::Uv;
use crate::wheel::Packer;

/// How many wheels may wait for their test while the builds go on. Each takes room in the tree.
const MOST_WAITING: usize = 3;

/// What the cells of one run share.
pub struct Run<'a> {
    pub project: &'a Project,
    pub selection: &'a Selection,
    pub manner: &'a Manner,
    pub platform: &'a Platform,
    pub description: Description,
    pub tools: &'a Tools<'a>,
    pub build_tools: Option<&'a BuildTools>,
    pub uv: &'a Uv,
    pub jobs: &'a Jobs,
    pub packer: Packer<'a>,
    pub scanner: Mutex<Scanner>,
    pub journal: &'a Journal<'a>,
}

/// A cell to build.
pub struct Task<'a> {
    pub workplace: &'a Workplace<'a>,
    pub cell: &'a Cell,
    pub settings: Settings,
    pub log: Log<'a>,
}

pub enum Turn<'a> {
    Build(Task<'a>),
    Skip(Box<Record>),
}

/// What the loop hands to the thread that finishes the cells in order.
enum Handover<'scope, 'a> {
    Packing(&'a Task<'a>, Result<ScopedJoinHandle<'scope, Result<Packed>>>),
    Skipped(&'a Record),
    /// Dropped when all before it are finished.
    Marker(#[expect(dead_code, reason = "only its drop matters")] SyncSender<()>),
}

impl<'a> Run<'a> {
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
            scope.spawn(|| self.packer.warm(libraries, &stop_warming));
            let finisher = scope.spawn(move || self.finish_all(handed));
            self.produce_all(scope, turns, environments, hand_over);
            let outcomes = join(finisher);
            stop_warming.store(true, Ordering::SeqCst);
            outcomes
        })
    }

    fn prepare_environment(&self, task: &Task) -> Result<BuildEnvironment> {
        let Task { workplace, cell, log, .. } = task;
        let _permit = self.jobs.take();
        let folder = workplace.flavour.tree.environment(&cell.interpreter.name());
        self.journal.step(&cell.id, Step::Environment, || {
            BuildEnvironment::prepare(self.uv, &cell.interpreter, &folder, &cell.requirements.packages, log)
        })
    }

    fn produce_all<'scope>(
        &'a self,
        scope: &'scope Scope<'scope, '_>,
        turns: &'a [Turn<'a>],
        environments: Receiver<Result<BuildEnvironment>>,
        hand_over: SyncSender<Handover<'scope, 'a>>,
    ) -> Option<()>
    where
        'a: 'scope,
    {
        for turn in turns {
            let task = match turn {
                Turn::Skip(record) => {
                    hand_over.send(Handover::Skipped(record)).ok()?;
                    continue;
                }
                Turn::Build(task) => task,
            };
            let staged = environments
                .recv()
                .ok()?
                .and_then(|environment| self.produce(task, &environment, &mut self.jobs.take()));
            let must_stop = staged
                .as_ref()
                .is_err_and(|error| !self.manner.keep_going || error.kind == Kind::Interrupted);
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
            let must_stop = matches!(outcome, Outcome::Failed(_)) && !self.manner.keep_going;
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

impl Task<'_> {
    /// Whether its test runs something from the tree, which the next build would overwrite.
    fn tests_in_tree(&self) -> bool {
        let build = self.workplace.flavour.tree.build();
        let mut words = self.cell.trials.iter().flat_map(|trial| trial.command.iter().flatten());
        words.any(|word| word.contains(&*build.to_string_lossy()))
    }
}
