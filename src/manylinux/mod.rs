//! Compilers for an old glibc, so that a new machine builds wheels for old systems with no container.
//!
//! They are conda-forge's GCC and sysroots, pinned by hash. `cxx` makes them link to an old system's C++ library, and
//! `headers` lets them see the other libraries of this machine.

mod cxx;
mod fetch;
mod headers;
mod state;
mod supplement;
mod symbols;
mod toolchain;

pub use fetch::obtain;
pub use supplement::supplement;
pub use symbols::check_symbols;
pub use toolchain::{Manylinux, glibc_named};
