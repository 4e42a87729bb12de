//! On Linux, a small process stands between whlfactory and each program that it runs.
//!
//! This keeper adopts the program's orphans, so it can stop all that the program started: also what has left the
//! process group or ignores SIGTERM, and also when whlfactory is killed. If the program ends by itself, the keeper ends
//! in the same way and leaves the rest alone, since a server may be meant to stay.
//!
//! It is forked from a process with threads and never calls `exec`, so nothing here may allocate or take a lock.

use std::io;
use std::mem::{MaybeUninit, zeroed};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags, RawDir};
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, WaitOptions, WaitStatus};

/// Asks the keeper to stop the program.
pub const STOP: Signal = Signal::USR1;
/// Asks it to kill the program at once.
pub const INSIST: Signal = Signal::USR2;
/// Tells it that whlfactory has died.
const ORPHANED: Signal = Signal::HUP;

/// How long programs have to clean up before they are killed.
const GRACE: Duration = Duration::from_secs(2);
/// The same once whlfactory is dead: the next run may already have locked the tree.
const SHORT_GRACE: Duration = Duration::from_millis(300);
const TICK: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// Call it between `fork` and `exec`. It forks again, and returns only in the process that is to be the program.
pub fn stand_between(whlfactory: Pid) -> io::Result<()> {
    // SAFETY: a signal set is plain data, and this process has one thread.
    let (all, before) = unsafe {
        let mut all = zeroed();
        let mut before = zeroed();
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &all, &mut before);
        (all, before)
    };
    process::set_parent_process_death_signal(Some(ORPHANED))?;
    if process::getppid() != Some(whlfactory) {
        return Err(io::ErrorKind::Interrupted.into());
    }
    // User-mode emulators lack this call. The keeper then reaches only the program's process group.
    let _ = process::set_child_subreaper(Some(process::getpid()));
    // SAFETY: as above.
    match unsafe { libc::fork() } {
        ..0 => Err(io::Error::last_os_error()),
        0 => {
            process::setpgid(None, None)?;
            process::set_parent_process_death_signal(Some(Signal::TERM))?;
            // SAFETY: the set was filled above.
            unsafe { libc::sigprocmask(libc::SIG_SETMASK, &before, null_mut()) };
            Ok(())
        }
        program => keep(Pid::from_raw(program).expect("it is positive"), &all),
    }
}

fn keep(program: Pid, signals: &libc::sigset_t) -> ! {
    // The program does this too. Whichever comes first, the group exists before it is signalled.
    let _ = process::setpgid(Some(program), Some(program));
    // SAFETY: the name ends in a zero. With another name, the keeper outlives `killall whlfactory`.
    unsafe { libc::prctl(libc::PR_SET_NAME, c"keeper".as_ptr()) };
    close_all_files();
    let mut status = None;
    let mut deadline = None::<Instant>;
    loop {
        // SAFETY: the set and the time are valid, and the other pointers may be null.
        let signal = unsafe {
            libc::sigtimedwait(signals, null_mut(), if deadline.is_some() { &TICK } else { std::ptr::null() })
        };
        let grace = match Signal::from_named_raw(signal) {
            Some(STOP | Signal::TERM) => Some(GRACE),
            Some(ORPHANED) => Some(SHORT_GRACE),
            Some(INSIST) => Some(Duration::ZERO),
            _ => None,
        };
        if let Some(end) = grace.map(|grace| Instant::now() + grace) {
            if deadline.is_none() {
                let _ = process::kill_process_group(program, Signal::TERM);
            }
            deadline = Some(deadline.map_or(end, |earlier| earlier.min(end)));
        }
        let has_children = reap(program, &mut status);
        match deadline {
            None if status.is_some() => break,
            _ if !has_children => break,
            // What even SIGKILL does not end, such as another user's process, must not hold up the run.
            Some(deadline) if Instant::now() >= deadline + GRACE => break,
            Some(deadline) if Instant::now() >= deadline => {
                let _ = process::kill_process_group(program, Signal::KILL);
                signal_children(Signal::KILL);
            }
            Some(_) if status.is_some() => signal_children(Signal::TERM),
            _ => {}
        }
    }
    end_like(status)
}

/// The keeper must hold neither the pipes, whose readers wait for their end, nor whlfactory's locks.
fn close_all_files() {
    // SAFETY: nothing in this process uses a file that was open before.
    unsafe {
        // `close_range` came with Linux 5.9.
        if libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0) != 0 {
            let limit = process::getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(1 << 16);
            for file in 0..limit as i32 {
                libc::close(file);
            }
        }
    }
}

/// Collects the children that have ended, and tells whether any is left.
fn reap(program: Pid, status: &mut Option<WaitStatus>) -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some((child, ended))) if child == program => *status = Some(ended),
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// When a child ends, its own children become the keeper's, and the next call reaches them.
fn signal_children(signal: Signal) {
    let Ok(folder) = rustix::fs::open(c"/proc", OFlags::DIRECTORY, Mode::empty()) else { return };
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut entries = RawDir::new(folder, &mut buffer);
    // Only a child can be waited for.
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    while let Some(Ok(entry)) = entries.next() {
        let pid = entry.file_name().to_str().ok().and_then(|name| Pid::from_raw(name.parse().ok()?));
        if let Some(child) = pid.filter(|pid| process::waitid(WaitId::Pid(*pid), peek).is_ok()) {
            let _ = process::kill_process(child, signal);
        }
    }
}

/// Gives whlfactory the program's exit code, or the signal that ended it.
fn end_like(status: Option<WaitStatus>) -> ! {
    // SAFETY: these calls take only numbers and a signal set, which is plain data.
    unsafe {
        if let Some(signal) = status.and_then(WaitStatus::terminating_signal) {
            // A core file of the keeper would replace the program's.
            let _ = process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            let mut only = zeroed();
            libc::sigaddset(&mut only, signal);
            libc::signal(signal, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_UNBLOCK, &only, null_mut());
            libc::kill(libc::getpid(), signal);
        }
        libc::_exit(status.and_then(WaitStatus::exit_status).unwrap_or(1))
    }
}
