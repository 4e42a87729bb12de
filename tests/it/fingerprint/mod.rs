//! What a kept tree may reuse, and what it must make again.

mod resume;
mod staleness;
