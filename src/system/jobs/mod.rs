//! The one budget of jobs and memory that compilers, compression and tests share.
//!
//! `Jobs` and `Permits` are how work asks for its share. They keep no count themselves: the `accounts` do, behind a
//! `desk`.

mod accounts;
mod desk;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

pub(crate) use accounts::{Accounts, Answer, Holder, Need, Notice, Question, Request};
use desk::PlainDesk;
pub(crate) use desk::{Desk, Meter, Waiters};

/// The way to the budget.
pub struct Jobs {
    limit: usize,
    memory: u64,
    desk: Arc<dyn Desk>,
    next_holder: AtomicU64,
}

/// One piece of work's share of the budget, given back on drop.
pub struct Permits<'a> {
    jobs: &'a Jobs,
    holder: Holder,
}

impl Jobs {
    /// A budget of its own, with no limit on memory.
    pub fn new(limit: usize) -> Self {
        let accounts = Accounts::new(limit, u64::MAX);
        Self::at_desk(accounts.job_limit(), accounts.memory_limit(), Arc::new(PlainDesk::new(accounts)))
    }

    /// The limits are those of the desk's accounts.
    pub(crate) fn at_desk(limit: usize, memory: u64, desk: Arc<dyn Desk>) -> Self {
        Self { limit, memory, desk, next_holder: AtomicU64::new(0) }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn memory(&self) -> u64 {
        self.memory
    }

    /// Waits for a free permit.
    pub fn take(&self) -> Permits<'_> {
        let mut permits = self.none();
        permits.wait_for(Need::FIRST);
        permits
    }

    /// A permit, if one is free now and nobody is waiting for it.
    pub fn try_take(&self) -> Option<Permits<'_>> {
        let holder = self.new_holder();
        if self.ask(holder, Question::TryOne) == 0 {
            return None;
        }
        Some(Permits { jobs: self, holder })
    }

    /// No permits yet.
    pub(crate) fn none(&self) -> Permits<'_> {
        Permits { jobs: self, holder: self.new_holder() }
    }

    pub(crate) fn is_wanted(&self) -> bool {
        self.desk.has_waiters()
    }

    /// From now on, the commands that `build` has started get no job when they wait for one.
    #[cfg(unix)]
    pub(crate) fn refuse_commands_of(&self, build: Holder) {
        self.tell(build, Notice::RefuseDescendants);
    }

    /// The time that all jobs together had worked by each of a series of moments, up to now.
    pub(crate) fn worked(&self) -> Vec<(Instant, Duration)> {
        self.desk.worked()
    }

    fn new_holder(&self) -> Holder {
        Holder(self.next_holder.fetch_add(1, Ordering::SeqCst))
    }

    fn ask(&self, holder: Holder, question: Question) -> usize {
        let (reply, answer) = channel();
        self.desk.submit(holder, Request::Question(question), Some(reply));
        answer.recv().expect("each question is answered")
    }

    fn tell(&self, holder: Holder, notice: Notice) {
        self.desk.submit(holder, Request::Notice(notice), None);
    }
}

impl<'a> Permits<'a> {
    /// The budget that they are from.
    pub fn jobs(&self) -> &'a Jobs {
        self.jobs
    }

    pub(crate) fn holder(&self) -> Holder {
        self.holder
    }

    /// Holds `count` permits from now on, free or not, and no memory.
    pub fn resize(&mut self, count: usize) {
        self.jobs.tell(self.holder, Notice::Resize(count));
    }

    /// Gives back what it holds, and waits for what `need` asks. Returns the number of jobs: 0 for a command that has
    /// been refused.
    pub(crate) fn wait_for(&mut self, need: Need) -> usize {
        self.jobs.ask(self.holder, Question::Wait(need))
    }

    /// Makes these the permits of a command that `parent` has started in `build`. Returns whether it has got its
    /// parent's job.
    #[cfg(unix)]
    pub(crate) fn join(&mut self, build: Holder, parent: Holder) -> bool {
        self.jobs.ask(self.holder, Question::Join { build, parent }) > 0
    }

    /// Call before a command's parent learns of its end. After its last child, the parent has a job again.
    #[cfg(unix)]
    pub(crate) fn leave(&mut self) {
        self.jobs.ask(self.holder, Question::Leave);
    }
}

impl Drop for Permits<'_> {
    fn drop(&mut self) {
        self.jobs.tell(self.holder, Notice::Close);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn background_work_gets_only_what_the_build_leaves() {
        let jobs = Jobs::new(3);
        let mut build = jobs.take();
        let packing = jobs.try_take().unwrap();
        build.resize(3);
        drop(packing);
        assert!(jobs.try_take().is_none());
        build.resize(2);
        let testing = jobs.try_take();
        assert!(testing.is_some() && jobs.try_take().is_none());
    }
}
