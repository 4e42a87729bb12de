//! What Ctrl-C, SIGTERM and SIGHUP do.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// The exit code of an interrupted run.
pub const INTERRUPTED: u8 = 130;

/// How long a run may take to wind down. It is longer than the time that its programs get.
const GRACE_PERIOD: Duration = Duration::from_secs(3);

static RECEIVED: AtomicBool = AtomicBool::new(false);

pub fn listen() {
    keeping_ignored(|| ctrlc::set_handler(stop).expect("this is the only signal handler"));
}

pub fn was_received() -> bool {
    RECEIVED.load(Ordering::SeqCst)
}

fn stop() {
    if !RECEIVED.swap(true, Ordering::SeqCst) {
        // A read from a pipe or a long computation never looks for the interrupt. Exiting is as safe as being killed.
        std::thread::spawn(|| {
            std::thread::sleep(GRACE_PERIOD);
            std::process::exit(INTERRUPTED.into());
        });
    }
    crate::system::process::interrupt();
}

/// A signal that was ignored at the start, as under `nohup`, stays ignored here and in every program that runs.
#[cfg(unix)]
fn keeping_ignored(set_handlers: impl FnOnce()) {
    use std::mem::zeroed;
    use std::ptr::{null, null_mut};

    // SAFETY: the structures are plain data, and the null pointers are allowed.
    unsafe {
        let is_ignored = |signal: &i32| {
            let mut action: libc::sigaction = zeroed();
            libc::sigaction(*signal, null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
        };
        let ignored =
            Vec::from_iter([libc::SIGINT, libc::SIGTERM, libc::SIGHUP].into_iter().filter(is_ignored));
        // They are blocked meanwhile, so that none reaches the handler.
        let mut blocked = zeroed();
        let mut before = zeroed();
        for signal in &ignored {
            libc::sigaddset(&mut blocked, *signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        set_handlers();
        for signal in &ignored {
            libc::signal(*signal, libc::SIG_IGN);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
    }
}

/// Windows calls no handler in a process that was told to ignore Ctrl-C.
#[cfg(windows)]
fn keeping_ignored(set_handlers: impl FnOnce()) {
    set_handlers();
}
