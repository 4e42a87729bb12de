//! The check that the core stays built and that nothing stale ships.

mod verdicts;
