//! What one run of the backend gives.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::backend::Built;
use crate::error::Error;

/// A run that has made a wheel. Nothing of it is shown yet, since it is dropped if its copy lacked something.
pub struct Outcome {
    pub wheel: PathBuf,
    pub built: Built,
    /// `None` where there is no launcher.
    pub observed: Option<Observed>,
    pub warning: Option<Error>,
}

/// What the launcher has seen of a build.
#[derive(Default)]
pub struct Observed {
    /// The sources that failed to compile, and never succeeded afterwards.
    pub failed: BTreeSet<PathBuf>,
    /// The extension modules that its links have made.
    pub modules: BTreeSet<String>,
}
