//! A program and all that it starts, on Linux and macOS: a process group.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal};

pub struct Group(Pid);

impl Group {
    pub fn spawn(mut command: Command, stdout: Stdio, stderr: Stdio) -> io::Result<(Child, Self)> {
        let detach = || {
            // With no terminal, a prompt for a password fails at once; in a background group it would hang.
            rustix::process::setsid()?;
            // If we are killed, ninja must not go on writing to a tree that the next run has locked.
            #[cfg(target_os = "linux")]
            rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?;
            Ok(())
        };
        // SAFETY: the closure only makes system calls and allocates nothing, as is required after a fork.
        unsafe { command.pre_exec(detach) };
        let child = command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn()?;
        let group = Self(Pid::from_child(&child));
        Ok((child, group))
    }

    /// Ninja's commands are outside its process group, so only a signal that it can pass on stops them.
    pub fn stop(&self, insist: bool) {
        // The group may have ended already.
        let _ = rustix::process::kill_process_group(self.0, if insist { Signal::KILL } else { Signal::TERM });
    }
}
