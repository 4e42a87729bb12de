//! Shares compiles between builds, and keeps them within the budget. The launcher is whlfactory itself, in front of the
//! compiler.
//!
//! A build reaches it through `shims`. For each command, a `client` process does the work, and asks the cell's `server`
//! for a job and for the guard's leave.
//!
//! 1. Only one compile of one source, with options that are all **known**, is shared. Anything else runs as it was
//!    given. A list of what is forbidden would ship a wrong object at the first new option.
//! 2. The `key` is the compiler's `identity`, the options that shape code, and the preprocessed `text`. So an unused
//!    macro or include folder does not matter, and no header can be missed. Where `pragmas` make the compiler see other
//!    text than its preprocessor gives, the `unexpanded` input counts too.
//! 3. The first to ask for a key compiles. Others wait on a lock in the `store`, holding no job. A failure or a kill
//!    frees the lock.
//! 4. Options and `paths` are rewritten by a fixed rule, so an object does not depend on who came first.
//! 5. Each command leaves a [`Record`]. Its time and memory go into the `costs`, which say what starts next.
//! 6. An object that the store lacks may be in the user's `cache`, under the same kind of key.
//!
//! `rustc` has its own rules, since a crate has no preprocessed text.

mod assembler;
mod cache;
mod client;
mod command;
mod compile;
mod compiler;
mod costs;
mod depfile;
mod gnu;
mod identity;
mod invocation;
mod key;
mod launch;
mod nvcc;
mod option;
mod paths;
mod pragmas;
mod preprocess;
mod protocol;
mod record;
mod rustc;
mod script;
mod server;
mod shims;
mod store;
mod text;
mod unexpanded;
mod workers;

pub use cache::PROJECT;
pub use client::launch;
pub use costs::looks_like_binding;
pub use invocation::Wrapping;
pub use launch::Ended;
pub use paths::Places;
pub use protocol::BuildContext;
pub use record::{Record, Sharing};
pub use server::{Budget, NOT_STARTED, Server, Watcher};
pub use shims::{FLAG, Shims, is_cache, is_known_launcher};
pub use store::Store;
