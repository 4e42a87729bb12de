//! One command's dealings with the run: it waits for a job, runs again if it is killed, and leaves its record.

use std::ffi::OsString;
use std::path::Path;

use serde::de::DeserializeOwned;

use super::memory;
use super::protocol::{Answer, Connection, PARENT, Request, Settings};
use super::record::Record;
use crate::error::{Error, Result};
use crate::system::files::normalize;
use crate::system::memory::mark_as_first_to_kill;
use crate::system::process::Captured;
use crate::system::socket;

/// How a command ended, and what is left to print of its messages.
pub struct Ended {
    pub code: u8,
    pub said: String,
}

/// One command on its way through the launcher.
pub struct Launch {
    pub server: Connection,
    pub settings: Settings,
    pub record: Record,
}

impl Launch {
    /// `None` if no build is being served: a script that the build has kept may call a shim later. If the socket was
    /// deleted in mid-build instead, the server sees that and fails the build.
    pub fn connect(socket: &OsString) -> Result<Option<Self>> {
        let stream = socket::connect(Path::new(socket)).map_err(|error| {
            Error::step(format!("cannot reach the run at {}: {error}", socket.display()))
                .hint("let the build's commands connect to that socket: run them as this user, in no sandbox")
        })?;
        let Some(stream) = stream else { return Ok(None) };
        let mut server = Connection::new(stream);
        let settings = server.ask(&Request::Settings)?;
        let record = Record { folder: std::env::current_dir()?, ..Record::default() };
        Ok(Some(Self { server, settings, record }))
    }

    pub fn name(&mut self, sources: &[String], output: &str) {
        let Self { record, settings, .. } = self;
        let place = |path: &str| normalize(&record.folder.join(path));
        let neutral = |path: &str| {
            let path = place(path).to_string_lossy().into_owned();
            settings.places.maps(path.rsplit_once('/').map(|(folder, _)| folder).into_iter()).apply(&path)
        };
        (record.sources, record.neutral_sources) = sources.iter().map(|it| (place(it), neutral(it))).unzip();
        (record.output, record.neutral_output) = (place(output), neutral(output));
    }

    fn ask<T: DeserializeOwned>(&mut self, request: Request) -> Result<T> {
        self.server.ask::<Answer<T>>(&request)?.map_err(Error::step)
    }

    /// Returns its number.
    pub fn take_job(&mut self) -> Result<u64> {
        let parent = std::env::var(PARENT).ok().and_then(|number| number.parse().ok());
        self.record.is_nested = parent.is_some();
        self.ask(Request::TakeJob { record: Box::new(self.record.clone()), parent })
    }

    pub fn begin(&mut self, workers: usize) -> Result<usize> {
        self.ask(Request::Begin { record: Box::new(self.record.clone()), workers })
    }

    /// Runs the command with the workers that it may have, and again if the system kills it.
    pub fn run(&mut self, workers: usize, attempt: impl Fn(usize) -> Result<Captured>) -> Result<Ended> {
        let mut workers = self.begin(workers)?;
        if !self.record.is_custom() {
            mark_as_first_to_kill();
        }
        loop {
            let output = attempt(workers)?;
            let is_killed = !self.record.is_custom() && memory::was_killed(&output);
            let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            if !is_killed {
                return Ok(Ended { code: output.code, said });
            }
            workers =
                self.ask(Request::Killed { peak: memory::peak() }).map_err(|error| error.detail(said))?;
        }
    }

    pub fn end(mut self, ended: Ended) -> Result<Ended> {
        let (record, peak) = (Box::new(std::mem::take(&mut self.record)), memory::peak());
        self.ask(Request::End { record, is_ok: ended.code == 0, peak }).map(|()| ended)
    }
}
