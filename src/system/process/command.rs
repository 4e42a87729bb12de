//! Runs one program, and turns its failure into an error.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::log::Log;
use super::running::spawn;
use super::secrets::mask;
use crate::error::{Error, FREE_SPACE, Result};
use crate::system::cancel::check_interrupt;

/// How many of a failed program's last lines its error shows.
pub(crate) const TAIL: usize = 30;

/// How long a finished program's output is waited for. A server that it started may hold the pipe for ever.
const LINGER: Duration = Duration::from_secs(1);

/// A program to run, with no input.
pub struct Process {
    command: Command,
}

impl Process {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self { command: Command::new(program) }
    }

    /// For a command that the user has written for a shell: `sh`, or `cmd` on Windows.
    pub(crate) fn shell(text: &str) -> Self {
        #[cfg(unix)]
        return Self::new("/bin/sh").args(["-c", text]);
        #[cfg(windows)]
        {
            let mut shell = Self::new("cmd").args(["/d", "/s", "/c"]);
            std::os::windows::process::CommandExt::raw_arg(&mut shell.command, format!("\"{text}\""));
            shell
        }
    }

    /// Has this Python run a helper of ours, given as text. The helper sees neither the user's `PYTHON*` variables nor
    /// the current folder's modules, and leaves no bytecode. Later arguments are the helper's.
    pub fn python_helper(self, text: &str) -> Self {
        self.args(["-I", "-B", "-c", text])
    }

    /// Like `python_helper`, for a helper in a file.
    pub fn python_helper_file(self, file: impl AsRef<OsStr>) -> Self {
        self.args(["-I", "-B"]).arg(file)
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn envs(mut self, pairs: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        self.command.envs(pairs);
        self
    }

    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub(crate) fn with_jobserver(mut self, pool: &jobserver::Client) -> Self {
        pool.configure(&mut self.command);
        self
    }

    /// Runs it for its answer: standard output. A failure shows the end of standard error.
    pub fn output(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.output_bytes()?).into_owned())
    }

    pub fn output_bytes(self) -> Result<Vec<u8>> {
        let name = self.name();
        let (child, _running) = spawn(self.command, Stdio::piped(), Stdio::piped())?;
        let Output { status, stdout, stderr } = child.wait_with_output()?;
        let said = String::from_utf8_lossy(if stderr.trim_ascii().is_empty() { &stdout } else { &stderr });
        let mut tail = Tail::default();
        if !status.success() {
            for line in said.lines() {
                tail.push(line.to_owned());
            }
        }
        check_status(&name, status, tail)?;
        Ok(stdout)
    }

    /// Runs it for its effect, logging all that it prints. A failure shows the last lines.
    pub fn run(self, log: &Log) -> Result<()> {
        self.watch(log, |_| {})
    }

    /// Like `run`, and shows each line to `watcher` as it comes.
    pub fn watch(self, log: &Log, mut watcher: impl FnMut(&str)) -> Result<()> {
        self.supervise(log, |line| {
            watcher(line);
            Ok(())
        })
    }

    /// Like `watch`, and an error from `watcher` stops the program.
    pub fn supervise(self, log: &Log, mut watcher: impl FnMut(&str) -> Result<()>) -> Result<()> {
        log.line(&format!("$ {}", self.command_line()));
        let (reader, writer) = io::pipe()?;
        let name = self.name();
        let (mut child, running) = spawn(self.command, writer.try_clone()?.into(), writer.into())?;
        let mut tail = Tail::default();
        let lines = read_lines_in_background(reader);
        // It is set once the program has ended. A silent pipe is left after `LINGER`, and a busy one some time later.
        let mut deadline: Option<Instant> = None;
        loop {
            if deadline.is_none() && child.try_wait()?.is_some() {
                deadline = Some(Instant::now() + LINGER);
            }
            let line = match lines.recv_timeout(LINGER) {
                Ok(line) if deadline.is_none_or(|deadline| Instant::now() < deadline + 10 * LINGER) => line,
                Err(RecvTimeoutError::Timeout)
                    if deadline.is_none_or(|deadline| Instant::now() < deadline) =>
                {
                    continue;
                }
                _ => break,
            };
            let line = String::from_utf8_lossy(&line).trim_end().to_owned();
            log.line(&line);
            if let Err(error) = watcher(&line) {
                running.stop();
                child.wait()?;
                return Err(error);
            }
            tail.push(line);
        }
        check_status(&name, child.wait()?, tail)
    }

    fn name(&self) -> String {
        let program = Path::new(self.command.get_program());
        program.file_name().unwrap_or(program.as_os_str()).to_string_lossy().into_owned()
    }

    fn command_line(&self) -> String {
        let words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        // Quoting could spell a secret in a way that the log no longer recognises.
        let words: Vec<_> = words.map(|word| mask(&word.to_string_lossy())).collect();
        shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_else(|_| words.join(" "))
    }
}

/// A thread reads the pipe, so that the caller can give up on one that never ends.
fn read_lines_in_background(pipe: io::PipeReader) -> Receiver<Vec<u8>> {
    let (sender, lines) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for line in BufReader::new(pipe).split(b'\n').map_while(io::Result::ok) {
            if sender.send(line).is_err() {
                break;
            }
        }
    });
    lines
}

/// What a failed program's error shows of its output.
#[derive(Default)]
struct Tail {
    lines: VecDeque<String>,
    /// Kept apart, since the line that reports a full disk may be far from the end.
    disk_is_full: bool,
}

impl Tail {
    fn push(&mut self, line: String) {
        let signs = ["No space left on device", "Disk quota exceeded", "not enough space on the disk"];
        self.disk_is_full |= signs.iter().any(|sign| line.contains(sign));
        self.lines.push_back(line);
        if self.lines.len() > TAIL {
            self.lines.pop_front();
        }
    }
}

fn check_status(name: &str, status: ExitStatus, tail: Tail) -> Result<()> {
    check_interrupt()?;
    if status.success() {
        return Ok(());
    }
    let error = Error::step(format!("{name} failed ({status})")).details(tail.lines);
    Err(if tail.disk_is_full { error.detail("a disk is full").hint(FREE_SPACE) } else { error })
}
