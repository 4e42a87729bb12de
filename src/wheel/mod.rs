//! Turns contents and metadata into a wheel.
