//! The one job budget that compilers, compression and tests share.
//!
//! The build has first claim on it. Background work takes the permits that the build leaves idle.

use std::sync::{Condvar, Mutex, MutexGuard};

/// Counts the jobs that run, against `--jobs`.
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

/// Some permits of the budget, given back on drop.
#[derive(Debug)]
pub struct Permits<'a> {
    jobs: &'a Jobs,
    count: usize,
}

#[doc(hidden)]
pub use Permits as Slots;

impl Jobs {
    pub fn new(limit: usize) -> Self {
        Self { limit: limit.max(1), counts: Mutex::default(), freed: Condvar::new() }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Waits for a free permit.
    pub fn take(&self) -> Permits<'_> {
        let mut counts = self.counts();
        counts.waiting += 1;
        counts =
            self.freed.wait_while(counts, |counts| counts.used >= self.limit).expect("the counts are whole");
        counts.waiting -= 1;
        counts.used += 1;
        Permits { jobs: self, count: 1 }
    }

    /// A permit, if one is free now and nobody is waiting for it.
    pub fn try_take(&self) -> Option<Permits<'_>> {
        let mut counts = self.counts();
        (counts.used + counts.waiting < self.limit).then(|| {
            counts.used += 1;
            Permits { jobs: self, count: 1 }
        })
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().expect("the counts are whole")
    }
}

impl<'a> Permits<'a> {
    /// The budget that they are from.
    pub fn jobs(&self) -> &'a Jobs {
        self.jobs
    }

    /// Holds `count` permits from now on, free or not: work that has a permit finishes, and no more starts.
    pub fn resize(&mut self, count: usize) {
        let mut counts = self.jobs.counts();
        counts.used = counts.used - self.count + count;
        self.count = count;
        self.jobs.freed.notify_all();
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
}
