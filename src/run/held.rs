//! Keeps the output of cells that build at once from being mixed.

use std::sync::Mutex;

use crate::event::{Event, Observer};

/// Passes a cell's events on, but holds back what its tools print until `may_show` allows it.
pub struct HeldOutput<'a> {
    observer: &'a dyn Observer,
    may_show: &'a (dyn Fn() -> bool + Sync),
    lines: Mutex<Vec<String>>,
}

impl<'a> HeldOutput<'a> {
    pub fn new(observer: &'a dyn Observer, may_show: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { observer, may_show, lines: Mutex::default() }
    }

    pub fn show(&self) {
        let mut lines = self.lines.lock().expect("the lines are whole");
        for line in lines.drain(..) {
            self.observer.event(Event::Output(&line));
        }
    }
}

impl Observer for HeldOutput<'_> {
    fn event(&self, event: Event<'_>) {
        let Event::Output(line) = event else { return self.observer.event(event) };
        self.lines.lock().expect("the lines are whole").push(line.to_owned());
        if (self.may_show)() {
            self.show();
        }
    }
}
