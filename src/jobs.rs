//! The one job budget that compilers, compression and tests share.
//!
//! The build has first claim on it. Background work takes the slots that the build leaves idle.

use std::sync::{Condvar, Mutex, MutexGuard};

#[derive(Debug)]
pub struct Jobs {
    limit: usize,
    counts: Mutex<Counts>,
    freed: Condvar,
}

#[derive(Debug, Default)]
struct Counts {
    used: usize,
    waiting: usize,
}

/// Some slots of the budget, given back on drop.
#[derive(Debug)]
pub struct Slots<'a> {
    jobs: &'a Jobs,
    count: usize,
}

impl Jobs {
    pub fn new(limit: usize) -> Self {
        Self { limit: limit.max(1), counts: Mutex::default(), freed: Condvar::new() }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Waits for a free slot.
    pub fn take(&self) -> Slots<'_> {
        let mut counts = self.counts();
        counts.waiting += 1;
        counts =
            self.freed.wait_while(counts, |counts| counts.used >= self.limit).expect("the counts are whole");
        counts.waiting -= 1;
        counts.used += 1;
        Slots { jobs: self, count: 1 }
    }

    /// A slot, if one is free now and nobody is waiting for it.
    pub fn try_take(&self) -> Option<Slots<'_>> {
        let mut counts = self.counts();
        (counts.used + counts.waiting < self.limit).then(|| {
            counts.used += 1;
            Slots { jobs: self, count: 1 }
        })
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().expect("the counts are whole")
    }
}

impl Slots<'_> {
    /// Holds `count` slots from now on, free or not: work that has a slot finishes, and no more starts.
    pub fn resize(&mut self, count: usize) {
        let mut counts = self.jobs.counts();
        counts.used = counts.used - self.count + count;
        self.count = count;
        self.jobs.freed.notify_all();
    }
}

impl Drop for Slots<'_> {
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
}
