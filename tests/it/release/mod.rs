//! `verify`, `index` and `publish`, run as users run them. Every server is the test's own, on loopback.

mod binaries;
mod index;
mod publish;
mod sdists;
mod verify;
mod whole;
