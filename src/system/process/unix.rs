//! A program and all that it starts: on Linux a keeper's descendants, on macOS a process group.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::Pid;

#[cfg(target_os = "linux")]
use super::keeper;

/// The process that was spawned, through which its descendants are stopped.
pub struct Group(Pid);

impl Group {
    pub fn spawn(mut command: Command, stdout: Stdio, stderr: Stdio) -> io::Result<(Child, Self)> {
        #[cfg(target_os = "linux")]
        let whlfactory = rustix::process::getpid();
        let detach = move || {
            // With no terminal, a prompt for a password fails at once; in a background group it would hang.
            rustix::process::setsid()?;
            #[cfg(target_os = "linux")]
            keeper::stand_between(whlfactory)?;
            Ok(())
        };
        // SAFETY: the closure only makes system calls and allocates nothing, as is required after a fork.
        unsafe { command.pre_exec(detach) };
        let child = command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn()?;
        let group = Self(Pid::from_child(&child));
        Ok((child, group))
    }

    #[cfg(target_os = "linux")]
    pub fn stop(&self, insist: bool) {
        // The keeper may have ended already.
        let _ = rustix::process::kill_process(self.0, if insist { keeper::INSIST } else { keeper::STOP });
    }

    /// Ninja's commands are outside its process group, so only a signal that it can pass on stops them.
    #[cfg(not(target_os = "linux"))]
    pub fn stop(&self, insist: bool) {
        use rustix::process::Signal;
        // The group may have ended already.
        let _ = rustix::process::kill_process_group(self.0, if insist { Signal::KILL } else { Signal::TERM });
    }
}
