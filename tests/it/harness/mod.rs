//! What the tests share.

pub mod bundling;
mod compiler;
mod files;
pub mod forged;
mod interpreters;
mod lean;
pub mod packing;
pub mod page;
mod project;
mod server;
mod tools;
pub mod wine;

pub use compiler::Compiler;
pub use files::{named_pipe, scratch, script, write};
pub use interpreters::{NO_CACHE, log, python, request, uv, wheel};
pub use project::{CHECKED, Project, Run, at_each_width, evaluate, file_names, member, members, payload};
pub use server::Server;
pub use tools::{auditwheel_level, auditwheel_tag, glibc_in, judge, tool};
