//! What a result was made from, kept so that a later run can say what has changed.
//!
//! The rule is: reuse only what is proved unchanged, and otherwise do the work again. A build runs programs of the
//! project's choosing, and nobody can tell what those read. So we never ask what a build read. We watch all that it
//! could have read, and make exceptions only for tools whose behaviour is documented.
//!
//! # What is tracked
//!
//! | input | how | type |
//! |---|---|---|
//! | every file and folder of the project, and git's commit | by content, or by stamp above 4 MiB | [`Snapshot`] |
//! | every environment variable, but those of the terminal and the login | by a digest of its value | [`VariableDigests`] |
//! | the compilers, binutils, CMake, Ninja and the variables that they read | by stamp and `--version` | [`Toolchain`] |
//! | settings, flags and the interpreter | by a digest of their JSON | [`key`] |
//! | files elsewhere that a command names or reports, or that the wheel took | by stamp or content | [`Inputs`] |
//! | folders elsewhere that are searched for sources, headers and libraries | by the names in them | [`Inputs`] |
//!
//! A stamp holds a file's size, inode, modification time and change time. Programs cannot set the change time, so
//! equal stamps prove equal bytes. Unequal ones prove nothing, and then the content decides.
//!
//! Content cannot tell of an edit that was made during a build and undone later. So the project is scanned before and
//! after each build, and whatever has a new stamp counts as changed. See [`Baseline`].
//!
//! # What follows from a change
//!
//! A wheel is kept only if nothing has changed at all. Otherwise the backend keeps the objects whose inputs are all
//! known and unchanged, and does all else again. It gets the [`Changes`] since it last built.
//!
//! # What is not tracked
//!
//! The rest of the machine and the network, since they have no end: what `find_path` would now find, a file elsewhere
//! that a script opens, what a download would bring. `docs/sharing.md` has the whole list.

mod baseline;
mod changes;
mod digests;
mod headers;
mod inputs;
mod reason;
mod revision;
mod snapshot;
mod tool_files;
mod toolchain;

pub use baseline::{Baseline, Prepared};
pub use changes::{Changes, Difference};
pub use digests::{VariableDigests, key};
pub use headers::{Headers, headers_under};
pub use inputs::{Change, Inputs, Ledger, Reading, Seen, now};
pub use reason::Reason;
pub use revision::Revision;
pub use snapshot::{Scanner, Snapshot};
pub use tool_files::{is_in_project, is_tool_folder, is_tool_output, trusted_caches};
pub use toolchain::Toolchain;
