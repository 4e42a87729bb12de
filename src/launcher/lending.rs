//! A command that waits for the commands which it has started holds no job. Its job goes to them, and comes back.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use crate::system::jobs::{Need, Permits};

/// The number of the build itself, which has started all commands that no other has.
pub const BUILD: u64 = 0;

/// The running commands that may start others, by their numbers.
#[derive(Default)]
pub struct Parents<'a>(Mutex<HashMap<u64, Parent<'a>>>);

struct Parent<'a> {
    permits: Permits<'a>,
    children: usize,
}

impl<'a> Parents<'a> {
    pub fn add(&self, number: u64, permits: Permits<'a>) {
        self.all().insert(number, Parent { permits, children: 0 });
    }

    pub fn remove(&self, number: u64) -> Option<Permits<'a>> {
        self.all().remove(&number).map(|parent| parent.permits)
    }

    /// Gives a new child its parent's job, unless another child has had it. Returns the parent, which is the
    /// build if the one that it `names` has ended.
    pub fn lend(&self, names: Option<u64>, child: &mut Permits<'a>) -> u64 {
        let mut all = self.all();
        let number = names.filter(|number| all.contains_key(number)).unwrap_or(BUILD);
        if let Some(parent) = all.get_mut(&number) {
            parent.children += 1;
            child.take_from(&mut parent.permits);
            parent.permits.resize(0);
        }
        number
    }

    /// Call before the parent learns that a child has ended. After the last, it needs a job to go on.
    pub fn give_back(&self, parent: u64, mut child: Permits<'a>, need: Need) {
        let is_last = self.all().get_mut(&parent).is_some_and(|parent| {
            parent.children -= 1;
            parent.children == 0
        });
        if is_last && child.count() == 0 {
            child.wait_for(need);
        }
        if let Some(parent) = self.all().get_mut(&parent).filter(|parent| parent.children == 0) {
            parent.permits.take_from(&mut child);
        }
    }

    fn all(&self) -> MutexGuard<'_, HashMap<u64, Parent<'a>>> {
        self.0.lock().expect("the map is whole")
    }
}
