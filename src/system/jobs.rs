//! The one budget of jobs and memory that compilers, compression and tests share.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// The least time between two samples of the jobs at work.
const SAMPLING: Duration = Duration::from_millis(50);

/// Counts the jobs that run against `--jobs`, and their likely memory against `--memory`.
#[derive(Debug)]
pub struct Jobs {
    limit: usize,
    memory: u64,
    state: Mutex<State>,
}

/// What a piece of work asks of the budget.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Need {
    /// How long it is likely to take. The longest starts first.
    pub time: Duration,
    /// Bytes for each of its jobs.
    pub memory: u64,
    /// It waits for `least` jobs, and takes up to `most` if they are free.
    pub least: usize,
    pub most: usize,
    /// `Jobs::dismiss` ends the wait of a whole group. 0 is none.
    pub group: u64,
}

/// Some permits of the budget, given back on drop.
#[derive(Debug)]
pub struct Permits<'a> {
    jobs: &'a Jobs,
    share: Share,
    /// Its place among equals. It keeps that when it waits again.
    ticket: u64,
}

#[doc(hidden)]
pub use Permits as Slots;

#[derive(Clone, Copy, Debug, Default)]
struct Share {
    count: usize,
    memory: u64,
}

#[derive(Debug)]
struct State {
    used: Share,
    queue: BTreeMap<(Reverse<Duration>, u64), (Need, Sender<Share>)>,
    tickets: u64,
    dismissed: Vec<u64>,
    /// The time that all jobs together had worked by each moment. The last is of the latest change.
    worked: Vec<(Instant, Duration)>,
}

impl Need {
    /// For a step that other work waits for.
    pub const FIRST: Self = Self { time: Duration::MAX, memory: 0, least: 1, most: 1, group: 0 };
    /// For work that can fill the gaps which the builds leave.
    pub const LAST: Self = Self { time: Duration::ZERO, ..Self::FIRST };
}

impl Jobs {
    pub fn new(limit: usize) -> Self {
        Self::with_memory(limit, u64::MAX)
    }

    pub(crate) fn with_memory(limit: usize, memory: u64) -> Self {
        let (used, queue, tickets, dismissed) = Default::default();
        let worked = vec![(Instant::now(), Duration::ZERO); 2];
        let state = Mutex::new(State { used, queue, tickets, dismissed, worked });
        Self { limit: limit.max(1), memory, state }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn memory(&self) -> u64 {
        self.memory
    }

    /// Waits for a free permit.
    pub fn take(&self) -> Permits<'_> {
        self.take_for(Need::FIRST)
    }

    pub(crate) fn take_for(&self, need: Need) -> Permits<'_> {
        let mut permits = self.none();
        permits.wait_for(need);
        permits
    }

    /// A permit, if one is free now and nobody is waiting for it.
    pub fn try_take(&self) -> Option<Permits<'_>> {
        let (mut permits, mut state) = (self.none(), self.state());
        if state.used.count >= self.limit || state.queue.values().any(|(need, _)| need.least > 1) {
            return None;
        }
        state.count_work();
        state.used.count += 1;
        permits.share.count = 1;
        Some(permits)
    }

    /// No permits yet.
    pub(crate) fn none(&self) -> Permits<'_> {
        let mut state = self.state();
        state.tickets += 1;
        Permits { jobs: self, share: Share::default(), ticket: state.tickets }
    }

    pub(crate) fn is_wanted(&self) -> bool {
        !self.state().queue.is_empty()
    }

    /// From now on, the needs of this group are answered at once, with no permits.
    #[cfg(unix)]
    pub(crate) fn dismiss(&self, group: u64) {
        let mut state = self.state();
        state.dismissed.push(group);
        state.queue.retain(|_, (need, _)| need.group != group);
        self.hand_out(&mut state);
    }

    #[cfg(unix)]
    pub(crate) fn has_dismissed(&self, group: u64) -> bool {
        self.state().dismissed.contains(&group)
    }

    /// The time that all jobs together had worked by each of a series of moments, up to now.
    pub(crate) fn worked(&self) -> Vec<(Instant, Duration)> {
        let mut state = self.state();
        state.count_work();
        state.worked.clone()
    }

    /// Work that lacks memory holds back all later work that needs any, so that it is not passed over for ever.
    fn hand_out(&self, state: &mut State) {
        let (mut served, mut lacks_memory) = (Vec::new(), false);
        for (place, (need, waiter)) in &state.queue {
            let free = self.limit.saturating_sub(state.used.count);
            if free < need.least.min(self.limit) {
                break;
            }
            // More than there is means: alone.
            let each = need.memory.min(self.memory);
            let fitting = (self.memory - state.used.memory).checked_div(each).unwrap_or(u64::MAX);
            lacks_memory |= fitting == 0;
            if each == 0 || !lacks_memory {
                let count = fitting.min(free.min(need.most) as u64);
                let share = Share { count: count as usize, memory: each * count };
                state.used.count += share.count;
                state.used.memory += share.memory;
                waiter.send(share).expect("it waits until it is served");
                served.push(*place);
            }
        }
        served.iter().for_each(|place| _ = state.queue.remove(place));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("the counts are whole")
    }
}

impl State {
    /// Call before the number of jobs at work changes.
    fn count_work(&mut self) {
        let (now, [.., (sampled, _), (changed, worked)]) = (Instant::now(), &self.worked[..]) else { return };
        let (latest, is_kept) =
            ((now, *worked + (now - *changed) * self.used.count as u32), *changed - *sampled >= SAMPLING);
        self.worked.pop_if(|_| !is_kept);
        self.worked.push(latest);
    }

    fn exchange(&mut self, old: Share, count: usize) {
        self.count_work();
        self.used =
            Share { count: self.used.count - old.count + count, memory: self.used.memory - old.memory };
    }
}

impl<'a> Permits<'a> {
    /// The budget that they are from.
    pub fn jobs(&self) -> &'a Jobs {
        self.jobs
    }

    #[cfg(unix)]
    pub(crate) fn count(&self) -> usize {
        self.share.count
    }

    /// Holds `count` permits from now on, free or not, and no memory.
    pub fn resize(&mut self, count: usize) {
        let mut state = self.jobs.state();
        state.exchange(std::mem::replace(&mut self.share, Share { count, memory: 0 }), count);
        self.jobs.hand_out(&mut state);
    }

    /// Gives back what it holds, and waits for what `need` asks. Nothing less urgent can step in between.
    pub(crate) fn wait_for(&mut self, need: Need) {
        let ((waiter, answer), mut state) = (channel(), self.jobs.state());
        state.exchange(std::mem::take(&mut self.share), 0);
        let waiter = Some(waiter).filter(|_| !state.dismissed.contains(&need.group));
        state.queue.extend(waiter.map(|waiter| ((Reverse(need.time), self.ticket), (need, waiter))));
        self.jobs.hand_out(&mut state);
        drop(state);
        self.share = answer.recv().unwrap_or_default();
    }

    /// Moves one permit here from `other`, if this has none and that has one.
    #[cfg(unix)]
    pub(crate) fn take_from(&mut self, other: &mut Self) {
        if self.share.count == 0 && other.share.count > 0 {
            other.share.count -= 1;
            self.share.count = 1;
        }
    }
}

impl Drop for Permits<'_> {
    fn drop(&mut self) {
        self.resize(0);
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

    /// What each of these needs gets when they all wait, and then `held` is given back.
    fn served(jobs: &Jobs, held: Permits, needs: &[(u64, u64, usize)]) -> Vec<usize> {
        let wait = |(ticket, &(seconds, memory, most)): (usize, &(u64, u64, usize))| {
            let (time, (waiter, answer)) = (Duration::from_secs(seconds), channel());
            let need = Need { time, memory, most, ..Need::FIRST };
            jobs.state().queue.insert((Reverse(time), ticket as u64), (need, waiter));
            answer
        };
        let answers = Vec::from_iter(needs.iter().enumerate().map(wait));
        drop(held);
        jobs.state().queue.clear();
        answers.iter().map(|answer| answer.recv().map_or(0, |share| share.count)).collect()
    }

    #[test]
    fn the_longest_work_that_fits_starts_first() {
        for (limit, needs, expected) in [
            (2, &[(1, 0, 1), (9, 0, 1), (1, 0, 1)][..], &[1, 1, 0][..]),
            (4, &[(9, 60, 1), (8, 60, 1), (7, 10, 1), (6, 0, 1)], &[1, 0, 0, 1]),
            (4, &[(9, 500, 1), (8, 1, 1)], &[1, 0]),
            (8, &[(9, 30, 6), (8, 0, 9)], &[3, 5]),
        ] {
            let jobs = Jobs::with_memory(limit, 100);
            let all = jobs.take_for(Need { least: limit, most: limit, ..Need::FIRST });
            assert_eq!(served(&jobs, all, needs), expected);
        }
    }
}
