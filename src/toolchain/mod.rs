//! Finds the programs and toolkits that a build needs.

pub mod compilers;
pub mod gpu;
pub mod msvc;
pub mod sccache;

mod cross;
mod tools;
mod versioned;

pub use cross::{Cross, runtime_folders};
pub use tools::{Tool, Tools};
