//! The integration tests, in one program so that they link once. `tests/run` installs their tools.

mod command;
mod fetching;
mod interpreters;
mod interpreters_environments;
mod libraries;
mod libraries_bench;
mod libraries_loader;
mod libraries_macos;
mod libraries_nvidia;
mod libraries_tags;
mod libraries_windows;
mod metadata;
mod packing;
mod packing_cache;
mod packing_kit;
mod release;
mod toolkits;
mod toolkits_layouts;
mod tools;
mod wine;
