//! Whether the run has been interrupted.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, Result};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Returns whether it was interrupted already.
pub(super) fn mark_interrupted() -> bool {
    INTERRUPTED.swap(true, Ordering::SeqCst)
}

/// Long loops call this, so that Ctrl-C unwinds them and their temporary files are removed.
pub fn check_interrupt() -> Result<()> {
    if INTERRUPTED.load(Ordering::SeqCst) { Err(Error::interrupted()) } else { Ok(()) }
}
