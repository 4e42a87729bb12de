//! Ninja's output, less the commands that it took for failed when the launcher only turned them away.

use std::sync::Mutex;

use crate::event::{Event, Observer};
use crate::launcher::{NOT_STARTED, Server};
use crate::ninja::Status;
use crate::system::process::Log;

/// Logs each line, and shows it to a watcher.
pub struct Output<'a, W> {
    server: &'a Server<'a>,
    log: &'a Log<'a>,
    state: Mutex<State<W>>,
}

struct State<W> {
    watcher: W,
    /// The lines of one command. Once the build has failed, they wait until it is clear that the command ran.
    held: Vec<String>,
}

impl<'a, W: FnMut(&str)> Output<'a, W> {
    pub fn new(server: &'a Server<'a>, log: &'a Log<'a>, watcher: W) -> Self {
        Self { server, log, state: Mutex::new(State { watcher, held: Vec::new() }) }
    }

    /// Passes on the lines that it holds.
    pub fn finish(&self) {
        let State { watcher, held } = &mut *self.state.lock().expect("the lines are whole");
        let lines = std::mem::take(held);
        if lines.iter().any(|line| line.ends_with(NOT_STARTED)) {
            return;
        }
        for line in lines {
            self.log.line(&line);
            watcher(&line);
        }
    }
}

impl<W: FnMut(&str) + Send> Observer for Output<'_, W> {
    fn event(&self, event: Event<'_>) {
        let Event::Output(line) = event else { return };
        if Status::parse(line).is_some() {
            self.finish();
        }
        self.state.lock().expect("the lines are whole").held.push(line.to_owned());
        if !self.server.is_stopped() {
            self.finish();
        }
    }
}
