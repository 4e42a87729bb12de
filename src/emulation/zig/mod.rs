//! Compilers for musl, and for the processors that conda-forge's GCC is not pinned for.
//!
//! zig brings Clang, LLD, and the headers and link-time stubs of every C library. `sysroot` arranges those as a usual
//! toolchain, which then takes any option that Clang does.

mod compiler_runtime;
mod sysroot;
mod toolchain;

pub use toolchain::Zig;
