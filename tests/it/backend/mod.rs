//! The ways of building besides a project's own CMake, which most other tests use.

pub mod cargo;
pub mod pep517;
mod sources;
