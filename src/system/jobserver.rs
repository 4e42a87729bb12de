//! Lends jobs of the budget to a program that speaks Make's jobserver protocol.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use jobserver::Client;

use super::jobs::Jobs;
use super::process::Process;
use crate::error::Result;

/// The protocol does not tell who is waiting for a token, so the pool is looked at this often.
const PAUSE: Duration = Duration::from_millis(5);

/// Has `run` run the process. The caller's own permit is its first job.
pub fn serve<T>(jobs: &Jobs, process: Process, run: impl FnOnce(Process) -> Result<T>) -> Result<T> {
    let (pool, (running, ended)) = (&Client::new(0)?, channel::<()>());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut lent = Vec::new();
            while ended.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                // One spare token is on offer, while nobody else wants its job.
                match pool.available().unwrap_or(1) {
                    0 => lent.extend(jobs.try_take().filter(|_| pool.release_raw().is_ok())),
                    1 if !jobs.is_wanted() => {}
                    // If the program is quicker, this gets the next token that it returns.
                    _ => _ = lent.pop_if(|_| pool.acquire_raw().is_ok()),
                }
            }
        });
        let outcome = run(process.with_jobserver(pool));
        drop(running);
        // This ends a wait for a token that a killed program has kept.
        pool.release_raw().map_err(Into::into).and(outcome)
    })
}
