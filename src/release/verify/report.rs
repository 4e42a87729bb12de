//! What is found in one wheel.

use crate::audit::{self, finding};
use crate::error::Error;

/// The faults of one wheel, by how much they matter.
#[derive(Default)]
pub struct Report {
    pub errors: Vec<Error>,
    /// Errors in whlfactory's wheels, which never have them, and warnings in others, which may work with them.
    pub errors_if_ours: Vec<Error>,
    pub warnings: Vec<Error>,
    /// What a build would have said too.
    pub audit: audit::Report,
    /// The digest of the sources that it was built from, if it says.
    pub sources: Option<String>,
}

/// A list of faults.
pub trait Findings: Extend<Error> {
    /// Adds one finding for all of `items`, unless there are none.
    fn add(&mut self, fault: &str, items: impl IntoIterator<Item = String>, cure: &str) {
        self.extend(finding(fault, items, cure));
    }
}

impl Findings for Vec<Error> {}
