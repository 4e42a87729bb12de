//! How threads reach the accounts: each leaves its request at a desk, and sleeps until the answer comes.

use std::collections::BTreeMap;
use std::sync::mpsc::Sender;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::accounts::{Accounts, Answer, Holder, Request};

/// The least time between two samples of the jobs at work.
const SAMPLING: Duration = Duration::from_millis(50);

/// Whoever owns the accounts. In a run, that is its coordinator.
pub trait Desk: Send + Sync {
    /// A question comes with the channel for its answer.
    fn submit(&self, holder: Holder, request: Request, reply: Option<Sender<usize>>);

    fn has_waiters(&self) -> bool;

    /// See `Meter::samples`.
    fn worked(&self) -> Vec<(Instant, Duration)>;
}

/// The threads that wait for an answer.
#[derive(Default)]
pub struct Waiters(BTreeMap<Holder, Sender<usize>>);

impl Waiters {
    pub fn add(&mut self, holder: Holder, reply: Option<Sender<usize>>) {
        if let Some(reply) = reply {
            self.0.insert(holder, reply);
        }
    }

    pub fn wake(&mut self, answer: Answer) {
        let reply = self.0.remove(&answer.holder).expect("each answer is to a question");
        reply.send(answer.jobs).expect("a thread waits until it has its answer");
    }
}

/// Adds up the time that jobs have been at work.
pub struct Meter {
    samples: Vec<(Instant, Duration)>,
    /// When the number of jobs last changed, and the time worked by then.
    changed: Instant,
    worked: Duration,
    jobs: usize,
}

impl Meter {
    pub fn start() -> Self {
        let now = Instant::now();
        Self { samples: vec![(now, Duration::ZERO)], changed: now, worked: Duration::ZERO, jobs: 0 }
    }

    /// So many jobs are at work from now on.
    pub fn set(&mut self, jobs: usize) {
        if jobs == self.jobs {
            return;
        }
        let (now, worked) = self.now();
        self.changed = now;
        self.worked = worked;
        self.jobs = jobs;
        if self.samples.last().is_some_and(|(sampled, _)| self.changed - *sampled >= SAMPLING) {
            self.samples.push((self.changed, self.worked));
        }
    }

    /// The time that all jobs together had worked by each of a series of moments, up to now.
    pub fn samples(&self) -> Vec<(Instant, Duration)> {
        let mut samples = self.samples.clone();
        samples.push(self.now());
        samples
    }

    fn now(&self) -> (Instant, Duration) {
        let now = Instant::now();
        (now, self.worked + (now - self.changed) * self.jobs as u32)
    }
}

/// The desk of a budget that belongs to no run, as when a wheel is only packed.
pub struct PlainDesk(Mutex<Books>);

struct Books {
    accounts: Accounts,
    waiters: Waiters,
    meter: Meter,
}

impl PlainDesk {
    pub fn new(accounts: Accounts) -> Self {
        Self(Mutex::new(Books { accounts, waiters: Waiters::default(), meter: Meter::start() }))
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.0.lock().expect("the accounts are whole")
    }
}

impl Desk for PlainDesk {
    fn submit(&self, holder: Holder, request: Request, reply: Option<Sender<usize>>) {
        let Books { accounts, waiters, meter } = &mut *self.books();
        waiters.add(holder, reply);
        accounts.apply(holder, request);
        for answer in accounts.hand_out() {
            waiters.wake(answer);
        }
        meter.set(accounts.jobs_in_use());
    }

    fn has_waiters(&self) -> bool {
        self.books().accounts.has_waiters()
    }

    fn worked(&self) -> Vec<(Instant, Duration)> {
        self.books().meter.samples()
    }
}
