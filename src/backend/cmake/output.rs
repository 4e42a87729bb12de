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
    /// With the lines of one command, which are held from when the build has failed.
    watcher: Mutex<(W, Vec<String>)>,
}

impl<'a, W: FnMut(&str)> Output<'a, W> {
    pub fn new(server: &'a Server<'a>, log: &'a Log<'a>, watcher: W) -> Self {
        Self { server, log, watcher: Mutex::new((watcher, Vec::new())) }
    }

    /// Passes on the lines that it holds.
    pub fn finish(&self) {
        let (watcher, lines) = &mut *self.watcher.lock().expect("the lines are whole");
        let was_started = !lines.iter().any(|line| line.ends_with(NOT_STARTED));
        for line in lines.drain(..).filter(|_| was_started) {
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
        self.watcher.lock().expect("the lines are whole").1.push(line.to_owned());
        if !self.server.is_stopped() {
            self.finish();
        }
    }
}
