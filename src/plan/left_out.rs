//! The wheels that a run leaves out, since they cannot be had.

use serde::Serialize;

use crate::error::Error;
use crate::platform::Platform;

/// Wheels that the user wants only if they can be had, and that cannot.
#[derive(Clone, Debug, Serialize)]
pub struct LeftOut {
    pub platform: String,
    /// `None` for all of them.
    pub flavour: Option<String>,
    pub python: Option<String>,
    pub reason: String,
    pub cure: Option<String>,
}

impl LeftOut {
    pub fn new(platform: &Platform, error: Error) -> Self {
        Self {
            platform: platform.name(),
            flavour: None,
            python: None,
            reason: error.message,
            cure: error.hint,
        }
    }
}

/// One warning for all that is left out, with a line for each platform and reason.
pub fn left_out_warning(left_out: &[LeftOut]) -> Option<Error> {
    let mut lines = Vec::new();
    let mut cures = Vec::new();
    let general = |item: &LeftOut| match &item.python {
        Some(python) => item.reason.replace(&format!(" {python}"), ""),
        None => item.reason.clone(),
    };
    for group in left_out.chunk_by(|a, b| a.platform == b.platform && general(a) == general(b)) {
        let parts =
            Vec::from_iter(group.iter().flat_map(|item| item.flavour.as_ref().or(item.python.as_ref())));
        let mut subject = group[0].platform.clone();
        if !parts.is_empty() {
            subject += &format!(" ({})", Vec::from_iter(parts.into_iter().cloned()).join(", "));
        }
        lines.push(format!("{subject}: {}", general(&group[0])));
        if let Some(cure) = &group[0].cure
            && !cures.contains(cure)
        {
            cures.push(cure.clone());
        }
    }
    if lines.is_empty() {
        return None;
    }
    let warning = Error::input("some wheels cannot be had on this machine, and are left out").details(lines);
    Some(if cures.is_empty() { warning } else { warning.hint(cures.join("; ")) })
}
