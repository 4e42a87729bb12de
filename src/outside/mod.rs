//! Libraries from outside the project, each installed under a prefix in the cache.
//!
//! `packages` fills a prefix from conda-forge, and `backend/third_party` fills one from sources. Variables alone lead a
//! build to a prefix, so every backend finds it in the same way.

mod packages;
mod prefix;

pub use packages::{Packages, Runtimes};
pub use prefix::Prefix;
