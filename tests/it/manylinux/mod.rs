//! `--manylinux`, with the real compilers. auditwheel judges the tags, and the wheels are imported under an old glibc.

mod choice;
mod needs_manylinux;

pub use needs_manylinux::{CPP_ANSWER, cpp_sample, on_old_system};
