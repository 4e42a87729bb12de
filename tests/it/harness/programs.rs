//! Runs programs with the standard library. whlfactory's own spawner forks twice, which is slow in a process as large as
//! the tests'.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

/// A command that is passed by value, so that one expression can build and keep it.
pub struct Program(Command);

impl Program {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self(Command::new(program))
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(arguments);
        self
    }

    pub fn env(self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.envs([(name, value)])
    }

    pub fn envs(mut self, pairs: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        self.0.envs(pairs);
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.0.env_remove(name);
        self
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.0.current_dir(folder);
        self
    }

    /// Its standard output. If it fails, the error has all that it printed.
    pub fn output(mut self) -> Result<String, String> {
        let output =
            self.0.stdin(Stdio::null()).output().map_err(|error| format!("{:?}: {error}", self.0))?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        if output.status.success() {
            Ok(stdout.into_owned())
        } else {
            Err(format!("{:?} failed:\n{stdout}\n{stderr}", self.0.get_program()))
        }
    }
}

/// What a command prints. It must succeed.
#[track_caller]
pub fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}\n{stderr}");
    stdout.trim().replace("\r\n", "\n")
}
