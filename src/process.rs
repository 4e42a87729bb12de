//! The only place that starts other programs, and so the one that can stop them all.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use crate::error::{Error, Result};
use crate::event::{Event, Observer};

/// How many of a failed program's last lines its error shows.
const TAIL: usize = 30;

/// How long a finished program's output is waited for. A server that it started may hold the pipe for ever.
const LINGER: Duration = Duration::from_secs(1);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static RUNNING: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// Asks every running program to stop, and lets no other start. A second call insists.
///
/// Ninja's commands are outside its process group, so only a signal that it can pass on stops them.
pub fn interrupt() {
    let again = INTERRUPTED.swap(true, Ordering::SeqCst);
    for group in running().iter() {
        // The group may have ended already.
        let _ = rustix::process::kill_process_group(*group, if again { Signal::KILL } else { Signal::TERM });
    }
}

/// Long loops call this, so that Ctrl-C unwinds them and their temporary files go.
pub fn check_interrupt() -> Result<()> {
    if INTERRUPTED.load(Ordering::SeqCst) { Err(Error::interrupted()) } else { Ok(()) }
}

fn running() -> std::sync::MutexGuard<'static, Vec<Pid>> {
    RUNNING.lock().expect("the list is whole")
}

/// Where programs' output goes: to a file, if there is one, and to the observer.
pub struct Log<'a> {
    file: Option<fs_err::File>,
    pub observer: &'a dyn Observer,
}

impl<'a> Log<'a> {
    pub fn create(path: &Path, observer: &'a dyn Observer) -> Result<Self> {
        Ok(Self { file: Some(fs_err::File::create(path)?), observer })
    }

    pub fn without_file(observer: &'a dyn Observer) -> Self {
        Self { file: None, observer }
    }

    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(fs_err::File::path)
    }

    pub fn line(&self, line: &str) {
        if let Some(mut file) = self.file.as_ref() {
            // A full disk is reported by the step that needs the space.
            let _ = file.write_all(format!("{line}\n").as_bytes());
        }
        self.observer.event(Event::Output(line));
    }
}

/// A program to run, with no shell and no input.
pub struct Process {
    command: Command,
}

impl Process {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        command.stdin(Stdio::null());
        Self { command }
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

    /// Runs it for its answer: standard output. A failure shows the end of standard error.
    pub fn output(mut self) -> Result<String> {
        self.command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let (child, _registered) = self.spawn()?;
        let output = child.wait_with_output()?;
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let said: Vec<&str> = if err.trim().is_empty() { &out } else { &err }.lines().collect();
        let tail = said[said.len().saturating_sub(TAIL)..].iter().map(|line| line.to_string());
        verdict(&self.name(), output.status, tail)?;
        Ok(out)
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
    pub fn supervise(mut self, log: &Log, mut watcher: impl FnMut(&str) -> Result<()>) -> Result<()> {
        log.line(&format!("$ {}", self.command_line()));
        let (reader, writer) = io::pipe()?;
        self.command.stdout(writer.try_clone()?).stderr(writer);
        let (mut child, _registered) = self.spawn()?;
        let name = self.name();
        // The command holds the pipe's other end, which would keep the reader waiting.
        drop(self);
        let mut tail = VecDeque::new();
        let (send, lines) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(reader).split(b'\n').map_while(io::Result::ok).try_for_each(|line| send.send(line))
        });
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
                let _ = rustix::process::kill_process_group(Pid::from_child(&child), Signal::TERM);
                child.wait()?;
                return Err(error);
            }
            tail.push_back(line);
            if tail.len() > TAIL {
                tail.pop_front();
            }
        }
        verdict(&name, child.wait()?, tail)
    }

    fn spawn(&mut self) -> Result<(Child, Registered)> {
        let detach = || {
            // With no terminal, a prompt for a password fails at once; in a background group it would hang.
            rustix::process::setsid()?;
            // If we are killed, ninja must not go on writing to a tree that the next run has locked.
            #[cfg(target_os = "linux")]
            rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?;
            Ok(())
        };
        // SAFETY: the closure only makes system calls and allocates nothing, as is required after a fork.
        unsafe { self.command.pre_exec(detach) };
        // Held while spawning, so that an interrupt either prevents the start or sees the child.
        let mut running = running();
        check_interrupt()?;
        let program = PathBuf::from(self.command.get_program());
        let child = (self.command.spawn())
            .map_err(|error| Error::step(format!("cannot run {}: {error}", program.display())))?;
        let group = Pid::from_child(&child);
        running.push(group);
        Ok((child, Registered(group)))
    }

    fn name(&self) -> String {
        let program = Path::new(self.command.get_program());
        program.file_name().unwrap_or(program.as_os_str()).to_string_lossy().into_owned()
    }

    fn command_line(&self) -> String {
        let words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        let words: Vec<_> = words.map(OsStr::to_string_lossy).collect();
        shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_else(|_| words.join(" "))
    }
}

/// A process group that an interrupt must reach.
struct Registered(Pid);

impl Drop for Registered {
    fn drop(&mut self) {
        running().retain(|group| *group != self.0);
    }
}

fn verdict(name: &str, status: ExitStatus, tail: impl IntoIterator<Item = String>) -> Result<()> {
    check_interrupt()?;
    if status.success() {
        Ok(())
    } else {
        Err(Error::step(format!("{name} failed ({status})")).details(tail))
    }
}
