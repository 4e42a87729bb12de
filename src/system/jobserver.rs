//! Lends jobs of the budget to a program that speaks Make's jobserver protocol.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use jobserver::Client;

use super::jobs::{Jobs, Permits};
use super::process::Process;
use crate::error::Result;

/// The protocol does not tell who is waiting for a token, so the pool is looked at this often.
const PAUSE: Duration = Duration::from_millis(5);

/// Has `run` run the process. The caller's own permit is its first job.
pub fn serve<T>(jobs: &Jobs, process: Process, run: impl FnOnce(Process) -> Result<T>) -> Result<T> {
    let pool = &Client::new(0)?;
    let (running, ended) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut lent = Vec::new();
            while ended.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                balance(jobs, pool, &mut lent);
            }
        });
        let outcome = run(process.with_jobserver(pool));
        drop(running);
        // This ends a wait for a token that a killed program has kept.
        pool.release_raw()?;
        outcome
    })
}

/// Keeps one spare token on offer, while nobody else wants its job. `lent` has a permit for each token that is out.
fn balance<'a>(jobs: &'a Jobs, pool: &Client, lent: &mut Vec<Permits<'a>>) {
    match pool.available().unwrap_or(1) {
        0 => {
            if let Some(permit) = jobs.try_take()
                && pool.release_raw().is_ok()
            {
                lent.push(permit);
            }
        }
        1 if !jobs.is_wanted() => {}
        _ => {
            // If the program takes the spare token first, this waits for the next one that it returns.
            if !lent.is_empty() && pool.acquire_raw().is_ok() {
                lent.pop();
            }
        }
    }
}
