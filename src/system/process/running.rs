//! The list of running programs, which an interrupt stops. A cancellation stops only its own.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};

use super::group::Group;
use crate::error::{Error, Result};
use crate::system::cancel::{Cancellation, Stoppable, check_interrupt, mark_interrupted};

/// A program's place in the list, which it leaves on drop.
pub struct Running(Arc<Group>);

/// Asks every running program to stop, and lets no other start. A second call kills them at once.
pub fn interrupt() {
    let again = mark_interrupted();
    for group in list().iter() {
        group.stop(again);
    }
}

/// It consumes the command, which holds the pipes' write ends and would keep their reader waiting.
pub fn spawn(command: Command, stdout: Stdio, stderr: Stdio) -> Result<(Child, Running)> {
    let program = PathBuf::from(command.get_program());
    // Held while spawning, so that an interrupt either prevents the start or sees the child.
    let mut list = list();
    check_interrupt()?;
    let (child, group) = Group::spawn(command, stdout, stderr)
        .map_err(|error| Error::step(format!("cannot run {}: {error}", program.display())))?;
    let group = Arc::new(group);
    list.push(group.clone());
    Cancellation::current().watch(group.clone());
    Ok((child, Running(group)))
}

impl Stoppable for Group {
    fn ask_to_stop(&self) {
        self.stop(false);
    }
}

impl Running {
    pub fn stop(&self) {
        self.0.stop(false);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        list().retain(|group| !Arc::ptr_eq(group, &self.0));
    }
}

fn list() -> MutexGuard<'static, Vec<Arc<Group>>> {
    static RUNNING: Mutex<Vec<Arc<Group>>> = Mutex::new(Vec::new());
    RUNNING.lock().expect("no holder of the lock panics")
}
