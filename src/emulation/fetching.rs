//! What it takes to fetch the tools of a cross build.

use std::path::Path;

use crate::system::process::Log;
use crate::system::variables::Variables;
use crate::toolchain::Tools;

/// The services of fetching.
#[derive(Clone, Copy)]
pub struct Fetching<'a> {
    pub tools: &'a Tools<'a>,
    pub offline: bool,
    pub cache_dir: &'a Path,
    pub variables: &'a Variables,
    pub log: &'a Log<'a>,
}
