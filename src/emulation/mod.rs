//! Builds and tests for another Linux platform as if this machine were one, with no container and no `binfmt_misc`.
//!
//! - The target's own Python runs the build backend and the tests, under qemu or musl's loader. So sizes, suffixes,
//!   markers and build requirements are the target's, and no backend has to know of cross builds.
//! - The `compilers` run natively, under the plain names `gcc`, `ar` and so on. So do CMake, Ninja and Cython.
//! - `shim.c` is preloaded into every process. It starts the target's programs under the same runner, and has `uname`
//!   name the target. Configure checks and generators that the build compiles then just run.

mod compilers;
mod debian;
mod environment;
mod fetching;
mod kit;
mod runner;
mod strip;
mod zig;

pub use compilers::Compilers;
pub use fetching::Fetching;
pub use kit::Emulation;
pub use strip::{AS_STRIP, strip};
pub use zig::Zig;
