//! One command's dealings with the run: it waits for a job, runs again if it is killed, and leaves its record.

use std::ffi::OsString;
use std::path::Path;

use regex::bytes::regex;
use serde::de::DeserializeOwned;

use super::protocol::{Answer, BuildContext, Connection, PARENT, Request};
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
    pub context: BuildContext,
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
        let context = server.ask(&Request::Settings)?;
        let record = Record { folder: std::env::current_dir()?, ..Record::default() };
        Ok(Some(Self { server, context, record }))
    }

    /// Puts the command's sources and output in its record, by their absolute and their neutral names.
    pub fn name(&mut self, sources: &[String], output: &str) {
        let Self { record, context, .. } = self;
        let place = |path: &str| normalize(&record.folder.join(path));
        let neutral = |path: &str| {
            let path = place(path).to_string_lossy().into_owned();
            let folder = path.rsplit_once('/').map(|(folder, _)| folder);
            context.places.maps(folder.into_iter()).apply(&path)
        };
        record.sources = sources.iter().map(|source| place(source)).collect();
        record.neutral_sources = sources.iter().map(|source| neutral(source)).collect();
        record.output = place(output);
        record.neutral_output = neutral(output);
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
            let is_killed = !self.record.is_custom() && was_killed(&output);
            let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            if !is_killed {
                return Ok(Ended { code: output.code, said });
            }
            workers =
                self.ask(Request::Killed { peak: peak_memory() }).map_err(|error| error.detail(said))?;
        }
    }

    pub fn end(mut self, ended: Ended) -> Result<Ended> {
        let record = Box::new(std::mem::take(&mut self.record));
        self.ask::<()>(Request::End { record, is_ok: ended.code == 0, peak: peak_memory() })?;
        Ok(ended)
    }
}

/// The most that one process has held, of all that this launcher has run, in bytes.
fn peak_memory() -> u64 {
    // SAFETY: the structure is plain data, which the call fills.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    usage.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 }
}

/// Whether SIGKILL ended the command, or one of the stages that its driver runs.
fn was_killed(Captured { code, stderr, .. }: &Captured) -> bool {
    let said = regex!(
        r"(?m-u)Killed signal terminated|: Killed\b|^Killed$|(due to|with) signal 9\b|LLVM ERROR: out of memory"
    );
    *code == 128 + 9 || *code != 0 && said.is_match(stderr)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_drivers_words_for_a_kill_are_known() {
        let is_kill =
            |code, said: &str| was_killed(&Captured { code, stdout: Vec::new(), stderr: said.into() });
        for said in [
            "cc: fatal error: Killed signal terminated program cc1",
            "g++: internal compiler error: Killed (program cc1plus)",
            "clang: error: unable to execute command: Killed",
            "nvcc error   : 'cicc' died due to signal 9 (Kill signal)",
            "collect2: fatal error: ld terminated with signal 9 [Killed]",
        ] {
            assert!(is_kill(1, said) && !is_kill(0, said), "{said}");
        }
        assert!(is_kill(137, "") && !is_kill(1, "a.c:1:1: error: 'Killed' undeclared"));
    }
}
