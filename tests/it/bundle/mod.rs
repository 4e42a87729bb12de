//! The libraries that a wheel needs, on each platform.

mod conflicts;
mod families;
mod linux;
mod loader;
mod macos_needs_zig;
mod moved;
mod nvidia;
mod processors_needs_zig;
mod provided;
mod tags;
mod windows_needs_wine;
