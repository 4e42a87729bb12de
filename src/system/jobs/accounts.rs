//! Who holds which jobs and how much memory, and who waits for them. It has no thread, lock or clock.
//!
//! Holders form trees: a build starts commands, and a command may start others. A holder that waits for its children
//! holds nothing. Its job goes to the first child, and the last child brings one back. So a nested build cannot take
//! all the jobs and then wait for one.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

/// Names one piece of work. Of two that are equally urgent, the lower number is served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder(pub u64);

/// What a piece of work asks of the budget.
#[derive(Clone, Copy, Debug)]
pub struct Need {
    /// How long it is likely to take. The longest starts first.
    pub time: Duration,
    /// Bytes for each of its jobs.
    pub memory: u64,
    /// It waits for `least` jobs, and takes up to `most` if they are free.
    pub least: usize,
    pub most: usize,
}

/// A request that gets exactly one `Answer`, at once or later.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(windows, allow(dead_code, reason = "only the launcher has children"))]
pub enum Question {
    /// Gives back what it holds, and waits for this. Nothing less urgent can step in between.
    Wait(Need),
    /// Takes one job if that is free now.
    TryOne,
    /// Becomes a child of `parent` if that is part of `build`, or else of `build`. It gets the job that its parent has.
    Join { build: Holder, parent: Holder },
    /// Like `Notice::Close`, but the last child first waits for a job to give to its parent.
    Leave,
}

/// A request that gets no answer.
#[derive(Clone, Copy, Debug)]
pub enum Notice {
    /// Holds so many jobs from now on, free or not, and no memory. It no longer waits.
    Resize(usize),
    /// From now on, each wait of its descendants is answered at once, with no job.
    RefuseDescendants,
    /// Its work is over.
    Close,
}

/// What a holder can say to the accounts.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    Question(Question),
    Notice(Notice),
}

/// The end of a holder's wait, with the number of jobs that it now has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Answer {
    pub holder: Holder,
    pub jobs: usize,
}

/// Counts the jobs that run against `--jobs`, and their likely memory against `--memory`.
#[derive(Debug)]
pub struct Accounts {
    limit: Share,
    used: Share,
    accounts: BTreeMap<Holder, Account>,
    /// Those who wait, the most urgent first.
    queue: BTreeMap<Place, Need>,
    answers: Vec<Answer>,
}

type Place = (Reverse<Duration>, Holder);

#[derive(Clone, Copy, Debug, Default)]
struct Share {
    jobs: usize,
    memory: u64,
}

#[derive(Debug, Default)]
struct Account {
    share: Share,
    /// Its place in the queue, while it waits.
    place: Option<Place>,
    /// Whether it waits only to give the job to its parent.
    is_leaving: bool,
    parent: Option<Holder>,
    children: usize,
    refuses_descendants: bool,
}

impl Need {
    /// For a step that other work waits for.
    pub const FIRST: Self = Self { time: Duration::MAX, memory: 0, least: 1, most: 1 };
    /// For work that can fill the gaps which the builds leave.
    pub const LAST: Self = Self { time: Duration::ZERO, ..Self::FIRST };
}

impl Accounts {
    pub fn new(jobs: usize, memory: u64) -> Self {
        Self {
            // With no memory to spare, compiles still run, one at a time.
            limit: Share { jobs: jobs.max(1), memory: memory.max(1) },
            used: Share::default(),
            accounts: BTreeMap::new(),
            queue: BTreeMap::new(),
            answers: Vec::new(),
        }
    }

    pub fn job_limit(&self) -> usize {
        self.limit.jobs
    }

    pub fn memory_limit(&self) -> u64 {
        self.limit.memory
    }

    pub fn jobs_in_use(&self) -> usize {
        self.used.jobs
    }

    pub fn has_waiters(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Whether a job would be left over even if all who wait were served.
    pub fn has_idle_job(&self) -> bool {
        let mut wanted = self.used.jobs;
        for need in self.queue.values() {
            wanted += need.least;
            if wanted >= self.limit.jobs {
                return false;
            }
        }
        wanted < self.limit.jobs
    }

    /// Takes a request. No waiter is served before `hand_out`, so several requests can be made as one.
    pub fn apply(&mut self, holder: Holder, request: Request) {
        match request {
            Request::Question(Question::Wait(need)) => self.wait(holder, need),
            Request::Question(Question::TryOne) => self.try_one(holder),
            Request::Question(Question::Join { build, parent }) => self.join(holder, build, parent),
            Request::Question(Question::Leave) => self.leave(holder),
            Request::Notice(Notice::Resize(jobs)) => self.set_share(holder, Share { jobs, memory: 0 }),
            Request::Notice(Notice::RefuseDescendants) => self.refuse_descendants(holder),
            Request::Notice(Notice::Close) => self.close(holder),
        }
    }

    /// Serves the waiters that fit, and returns all the answers that are due.
    pub fn hand_out(&mut self) -> Vec<Answer> {
        while let Some((holder, share)) = self.next_to_serve() {
            self.end_wait(holder, share);
        }
        std::mem::take(&mut self.answers)
    }

    /// Work that lacks memory holds back all later work that needs any, so that it is not passed over for ever.
    fn next_to_serve(&self) -> Option<(Holder, Share)> {
        let free_jobs = self.limit.jobs.saturating_sub(self.used.jobs);
        let free_memory = self.limit.memory - self.used.memory;
        let mut memory_is_awaited = false;
        for (&(_, holder), need) in &self.queue {
            if free_jobs < need.least.min(self.limit.jobs) {
                return None;
            }
            let jobs = free_jobs.min(need.most);
            if need.memory == 0 {
                return Some((holder, Share { jobs, memory: 0 }));
            }
            // Work that needs more than there is gets all, and so runs alone.
            let each = need.memory.min(self.limit.memory);
            memory_is_awaited |= each > free_memory;
            if !memory_is_awaited {
                let fitting = (free_memory / each).min(jobs as u64);
                return Some((holder, Share { jobs: fitting as usize, memory: each * fitting }));
            }
        }
        None
    }

    fn wait(&mut self, holder: Holder, need: Need) {
        self.set_share(holder, Share::default());
        if self.is_refused(holder) {
            self.end_wait(holder, Share::default());
            return;
        }
        let place = (Reverse(need.time), holder);
        self.queue.insert(place, need);
        self.account(holder).place = Some(place);
    }

    fn end_wait(&mut self, holder: Holder, share: Share) {
        self.set_share(holder, share);
        if self.account(holder).is_leaving {
            self.close(holder);
            self.answer(holder, 0);
        } else {
            self.answer(holder, share.jobs);
        }
    }

    fn try_one(&mut self, holder: Holder) {
        // A job can be idle while someone waits for several at once. It is then spoken for.
        let is_saved_up = self.queue.values().any(|need| need.least > 1);
        if self.used.jobs >= self.limit.jobs || is_saved_up {
            self.answer(holder, 0);
            return;
        }
        self.end_wait(holder, Share { jobs: 1, memory: 0 });
    }

    fn join(&mut self, child: Holder, build: Holder, named_parent: Holder) {
        // A command can outlive the one that started it.
        let is_in_build = self.ancestors(named_parent).any(|ancestor| ancestor == build);
        let parent = if is_in_build { named_parent } else { build };
        self.account(child).parent = Some(parent);
        self.account(parent).children += 1;
        let jobs = self.account(parent).share.jobs.min(1);
        if jobs > 0 {
            self.set_share(parent, Share::default());
        }
        self.end_wait(child, Share { jobs, memory: 0 });
    }

    fn leave(&mut self, child: Holder) {
        let has_job = self.account(child).share.jobs > 0;
        self.account(child).is_leaving = true;
        if !has_job && self.parent_to_resume(child).is_some() {
            self.wait(child, Need::FIRST);
        } else {
            self.close(child);
            self.answer(child, 0);
        }
    }

    /// The parent of `child`, if it has no other child to wait for and no job to go on with.
    fn parent_to_resume(&self, child: Holder) -> Option<Holder> {
        let parent = self.accounts.get(&child)?.parent?;
        let account = &self.accounts[&parent];
        let is_idle = account.share.jobs == 0 && account.place.is_none();
        (account.children == 1 && is_idle).then_some(parent)
    }

    fn close(&mut self, holder: Holder) {
        let had_job = self.account(holder).share.jobs > 0;
        self.set_share(holder, Share::default());
        if had_job && let Some(parent) = self.parent_to_resume(holder) {
            self.set_share(parent, Share { jobs: 1, memory: 0 });
        }
        let closed = self.accounts.remove(&holder).expect("it was opened above");
        if closed.children > 0 {
            for orphan in self.accounts.values_mut().filter(|account| account.parent == Some(holder)) {
                orphan.parent = closed.parent;
            }
        }
        if let Some(parent) = closed.parent {
            let parent = self.account(parent);
            parent.children = parent.children - 1 + closed.children;
        }
    }

    fn refuse_descendants(&mut self, holder: Holder) {
        let Some(account) = self.accounts.get_mut(&holder) else { return };
        account.refuses_descendants = true;
        let waiters = self.queue.keys().map(|(_, waiter)| *waiter);
        let refused = Vec::from_iter(waiters.filter(|waiter| self.is_refused(*waiter)));
        for waiter in refused {
            self.end_wait(waiter, Share::default());
        }
    }

    fn is_refused(&self, holder: Holder) -> bool {
        self.ancestors(holder).any(|ancestor| self.accounts[&ancestor].refuses_descendants)
    }

    fn ancestors(&self, holder: Holder) -> impl Iterator<Item = Holder> {
        let parent = |child: &Holder| self.accounts.get(child)?.parent;
        std::iter::successors(parent(&holder), parent)
    }

    /// Replaces what `holder` has, and takes it out of the queue.
    fn set_share(&mut self, holder: Holder, share: Share) {
        let account = self.account(holder);
        let old = std::mem::replace(&mut account.share, share);
        if let Some(place) = account.place.take() {
            self.queue.remove(&place);
        }
        self.used.jobs = self.used.jobs - old.jobs + share.jobs;
        self.used.memory = self.used.memory - old.memory + share.memory;
    }

    fn answer(&mut self, holder: Holder, jobs: usize) {
        self.answers.push(Answer { holder, jobs });
    }

    /// An account opens when it is first used.
    fn account(&mut self, holder: Holder) -> &mut Account {
        self.accounts.entry(holder).or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(accounts: &mut Accounts, holder: u64, question: Question) -> Vec<(u64, usize)> {
        accounts.apply(Holder(holder), Request::Question(question));
        accounts.hand_out().iter().map(|answer| (answer.holder.0, answer.jobs)).collect()
    }

    fn join(build: u64, parent: u64) -> Question {
        Question::Join { build: Holder(build), parent: Holder(parent) }
    }

    /// The jobs that each gets when these all wait. A need is its seconds, its memory and its most jobs.
    fn served(mut accounts: Accounts, needs: &[(u64, u64, usize)]) -> Vec<usize> {
        for (number, &(seconds, memory, most)) in needs.iter().enumerate() {
            let need = Need { time: Duration::from_secs(seconds), memory, least: 1, most };
            accounts.apply(Holder(number as u64), Request::Question(Question::Wait(need)));
        }
        let mut jobs = vec![0; needs.len()];
        for answer in accounts.hand_out() {
            jobs[answer.holder.0 as usize] = answer.jobs;
        }
        jobs
    }

    #[test]
    fn the_longest_work_that_fits_starts_first() {
        for (limit, needs, expected) in [
            (2, &[(1, 0, 1), (9, 0, 1), (1, 0, 1)][..], &[1, 1, 0][..]),
            (4, &[(9, 60, 1), (8, 60, 1), (7, 10, 1), (6, 0, 1)], &[1, 0, 0, 1]),
            (4, &[(9, 500, 1), (8, 1, 1)], &[1, 0]),
            (8, &[(9, 30, 6), (8, 0, 9)], &[3, 5]),
        ] {
            assert_eq!(served(Accounts::new(limit, 100), needs), expected);
        }
    }

    #[test]
    fn with_no_memory_left_compiles_take_turns() {
        assert_eq!(served(Accounts::new(4, 0), &[(9, 10, 1), (8, 10, 1)]), [1, 0]);
    }

    #[test]
    fn one_job_goes_down_to_a_nested_command_and_comes_back_past_other_waiters() {
        let accounts = &mut Accounts::new(1, 100);
        assert_eq!(ask(accounts, 1, Question::Wait(Need::FIRST)), [(1, 1)]);
        assert_eq!(ask(accounts, 9, Question::Wait(Need::FIRST)), []);
        assert_eq!(ask(accounts, 2, join(1, 1)), [(2, 1)]);
        assert_eq!(ask(accounts, 3, join(1, 2)), [(3, 1)]);
        assert_eq!(ask(accounts, 3, Question::Leave), [(3, 0)]);
        assert_eq!(ask(accounts, 2, Question::Leave), [(2, 0)]);
        assert_eq!(ask(accounts, 1, Question::Leave), [(1, 0), (9, 1)]);
    }

    #[test]
    fn a_command_cannot_take_the_job_of_another_build_by_naming_it() {
        let accounts = &mut Accounts::new(1, 100);
        assert_eq!(ask(accounts, 1, Question::Wait(Need::FIRST)), [(1, 1)]);
        assert_eq!(ask(accounts, 3, join(2, 1)), [(3, 0)]);
    }
}
