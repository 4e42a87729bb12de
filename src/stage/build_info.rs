//! Build info.

pub struct BuildInfo;
