//! Runs a program in place of the launcher, for the build that called it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

use crate::error::{Error, Result};

/// A program that stays in our process group and keeps our streams, so that whoever stops us stops it too.
pub struct Foreground(Command);

/// An exit code, and what was printed.
#[derive(Default)]
pub struct Captured {
    pub code: u8,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Foreground {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self(Command::new(program))
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(arguments);
        self
    }

    pub fn envs(mut self, pairs: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        self.0.envs(pairs);
        self
    }

    /// Becomes the program. It returns only if that fails.
    pub fn exec(mut self) -> Error {
        let error = self.0.exec();
        self.failure(error)
    }

    /// Its exit code, or 128 and its signal, as a shell has it.
    pub fn run(mut self) -> Result<u8> {
        let status = self.0.status().map_err(|error| self.failure(error))?;
        Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
    }

    /// Its output goes to files, since a server that it starts would hold a pipe open.
    pub fn capture(mut self) -> Result<Captured> {
        let stdout = tempfile::tempfile()?;
        self.0.stdout(stdout.try_clone()?);
        let captured = self.capture_errors()?;
        Ok(Captured { stdout: read_back(stdout)?, ..captured })
    }

    /// The same, but its standard output stays ours.
    pub fn capture_errors(mut self) -> Result<Captured> {
        let stderr = tempfile::tempfile()?;
        self.0.stderr(stderr.try_clone()?);
        Ok(Captured { code: self.run()?, stdout: Vec::new(), stderr: read_back(stderr)? })
    }

    fn failure(&self, error: std::io::Error) -> Error {
        Error::step(format!("cannot run {}: {error}", self.0.get_program().display()))
    }
}

fn read_back(mut file: File) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
