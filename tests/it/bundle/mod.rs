//! The libraries that a wheel needs, on each platform.

mod linux;
mod loader;
mod macos_needs_zig;
mod namesakes;
mod nvidia;
mod tags;
mod windows_needs_wine;
