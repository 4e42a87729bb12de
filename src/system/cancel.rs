//! Whether work is to stop: all of it after a signal, or one cell's after another has failed.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use crate::error::{Error, Result};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The cancellation of the work that this thread does.
    static CURRENT: RefCell<Cancellation> = RefCell::default();
}

/// Stops one piece of work: its programs end, no other starts, and `check_interrupt` fails on its threads.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    is_cancelled: bool,
    programs: Vec<Weak<dyn Stoppable>>,
}

/// A running program.
pub(super) trait Stoppable: Send + Sync {
    fn ask_to_stop(&self);
}

impl Cancellation {
    /// That of this thread's work. A thread that helps with the work adopts it.
    pub fn current() -> Self {
        CURRENT.with_borrow(Self::clone)
    }

    /// Makes it this thread's, for as long as the thread lives.
    pub fn adopt(&self) {
        CURRENT.set(self.clone());
    }

    pub fn cancel(&self) {
        self.state().is_cancelled = true;
        self.stop_programs();
    }

    /// Ends the programs that run now. The work sees them fail, and goes on.
    pub fn stop_programs(&self) {
        for program in self.state().programs.iter().filter_map(Weak::upgrade) {
            program.ask_to_stop();
        }
    }

    /// Has it stop a program that has just started.
    pub(super) fn watch(&self, program: Arc<dyn Stoppable>) {
        let mut state = self.state();
        if state.is_cancelled {
            program.ask_to_stop();
        }
        state.programs.retain(|earlier| earlier.strong_count() > 0);
        state.programs.push(Arc::downgrade(&program));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no holder of the lock panics")
    }
}

/// Returns whether it was interrupted already.
pub(super) fn mark_interrupted() -> bool {
    INTERRUPTED.swap(true, Ordering::SeqCst)
}

/// Long loops call this, so that Ctrl-C or a cancellation unwinds them and their temporary files are removed.
pub fn check_interrupt() -> Result<()> {
    let is_cancelled = CURRENT.with_borrow(|current| current.state().is_cancelled);
    if is_cancelled || INTERRUPTED.load(Ordering::SeqCst) { Err(Error::interrupted()) } else { Ok(()) }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::error::Kind;
    use crate::system::process::{Log, Process};

    #[test]
    fn a_cancellation_ends_its_own_programs_and_no_other_work() {
        let cancellation = Cancellation::default();
        let cancelled_work = || {
            cancellation.adopt();
            let endless = Process::shell("echo started; exec tail -f /dev/null");
            let stopped = endless.watch(&Log::without_file(&()), |_| cancellation.cancel());
            assert_eq!(stopped.unwrap_err().kind, Kind::Interrupted);
            assert_eq!(Process::new("true").output().unwrap_err().kind, Kind::Interrupted);
        };
        std::thread::scope(|scope| scope.spawn(cancelled_work).join().unwrap());
        Process::new("true").output().unwrap();
    }
}
