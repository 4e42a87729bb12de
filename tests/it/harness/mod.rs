//! What the tests share.

pub mod bundling;
mod caches;
mod compiler;
mod files;
pub mod forged;
mod interpreters;
mod known_compilers;
mod lean;
pub mod packing;
pub mod page;
mod programs;
mod project;
mod server;
mod tools;
mod verdicts;
mod wheels;
pub mod wine;

pub use caches::{ccache, ccache_variables};
pub use compiler::Compiler;
pub use files::{named_pipe, scratch, script, write};
pub use interpreters::{NO_CACHE, log, python, request, uv, wheel};
pub use programs::printed;
pub use project::{CHECKED, Project, Run, at_each_width};
pub use server::Server;
pub use tools::{judge, tool};
pub use verdicts::{accepted, auditwheel_level, auditwheel_tag, glibc_in, twine_check, verdict};
pub use wheels::{evaluate, file_names, member, members, payload};
pub use whlfactory::process::Process;
