//! Interpreters and their environments.

mod environments;
mod finding;
mod rehearsal;
