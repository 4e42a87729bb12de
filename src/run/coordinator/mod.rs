//! The one owner of a run's cells, lanes, jobs and memory.
//!
//! The `machine` decides everything, and its top says who waits for what. This file only takes each worker's event to
//! it, and its orders back to the workers.

mod machine;
mod messages;
#[cfg(test)]
mod scenario_tests;
#[cfg(test)]
mod simulation_tests;
#[cfg(test)]
mod tests;

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use machine::Machine;
pub use messages::{CellOutline, Done, Event, OWN_LANE, Order, Outline, Step, Width};

use crate::system::cancel::Cancellation;
use crate::system::jobs::{Accounts, Desk, Holder, Jobs, Meter, Request, Waiters};

/// The machine, for any thread.
pub struct Coordinator {
    shared: Arc<Shared>,
    jobs: Jobs,
}

struct Shared(Mutex<Shell>);

struct Shell {
    machine: Machine,
    /// By cell. It is gone once the cell is cancelled.
    workers: Vec<Option<Worker>>,
    waiters: Waiters,
    meter: Meter,
}

/// How a cell's worker is reached.
struct Worker {
    steps: Sender<Step>,
    cancellation: Cancellation,
}

/// Where a cell's worker gets its orders.
pub struct Inbox {
    /// It closes when the cell is cancelled.
    pub steps: Receiver<Step>,
    pub cancellation: Cancellation,
}

impl Coordinator {
    pub fn new(jobs: usize, memory: u64) -> Self {
        let accounts = Accounts::new(jobs, memory);
        let job_limit = accounts.job_limit();
        let memory_limit = accounts.memory_limit();
        let shared = Arc::new(Shared(Mutex::new(Shell {
            machine: Machine::new(accounts),
            workers: Vec::new(),
            waiters: Waiters::default(),
            meter: Meter::start(),
        })));
        Self { jobs: Jobs::at_desk(job_limit, memory_limit, shared.clone()), shared }
    }

    /// The way to its budget, for work inside a step and before the first.
    pub fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    /// Starts the cells. Returns an inbox for each.
    pub fn start(&self, outline: Outline) -> Vec<Inbox> {
        let mut shell = self.shared.lock();
        let mut inboxes = Vec::new();
        for _ in &outline.cells {
            let (sender, receiver) = channel();
            let cancellation = Cancellation::default();
            shell.workers.push(Some(Worker { steps: sender, cancellation: cancellation.clone() }));
            inboxes.push(Inbox { steps: receiver, cancellation });
        }
        shell.handle(Event::Planned(outline));
        inboxes
    }

    pub fn tell(&self, event: Event) {
        self.shared.lock().handle(event);
    }

    /// Asks the machine about its state.
    pub fn look<T>(&self, question: impl FnOnce(&Machine) -> T) -> T {
        question(&self.shared.lock().machine)
    }
}

impl Shell {
    fn handle(&mut self, event: Event) {
        for order in self.machine.handle(event) {
            match order {
                Order::Start(cell, step) => {
                    let worker = self.workers[cell].as_ref().expect("a cancelled cell gets no order");
                    // A worker that has panicked is about to say so.
                    let _ = worker.steps.send(step);
                }
                Order::Cancel(cell) => {
                    let worker = self.workers[cell].take().expect("a cell is cancelled once");
                    worker.cancellation.cancel();
                }
                Order::Answer(answer) => self.waiters.wake(answer),
            }
        }
        self.meter.set(self.machine.accounts().jobs_in_use());
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Shell> {
        self.0.lock().expect("the coordinator is whole")
    }
}

impl Desk for Shared {
    fn submit(&self, holder: Holder, request: Request, reply: Option<Sender<usize>>) {
        let mut shell = self.lock();
        shell.waiters.add(holder, reply);
        shell.handle(Event::Budget(holder, request));
    }

    fn has_waiters(&self) -> bool {
        self.lock().machine.accounts().has_waiters()
    }

    fn worked(&self) -> Vec<(Instant, Duration)> {
        self.lock().meter.samples()
    }
}
