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

    /// The reason, without the names of its platform and its Python.
    fn general_reason(&self) -> String {
        let reason = self.reason.replace(&self.platform, "that platform");
        match &self.python {
            Some(python) => reason.replace(&format!("Python {python}"), "that Python"),
            None => reason,
        }
    }
}

/// One warning for all that is left out. Platforms that lack the same for the same reason share a line.
pub fn left_out_warning(left_out: &[LeftOut]) -> Option<Error> {
    let mut platforms_by_lack: Vec<(String, Vec<&str>)> = Vec::new();
    let mut cures: Vec<&str> = Vec::new();
    for group in
        left_out.chunk_by(|a, b| a.platform == b.platform && a.general_reason() == b.general_reason())
    {
        let first = &group[0];
        let parts =
            Vec::from_iter(group.iter().flat_map(|item| item.flavour.as_deref().or(item.python.as_deref())));
        let listed = if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) };
        let lack = format!("{listed}: {}", first.general_reason());
        match platforms_by_lack.iter_mut().find(|(known, _)| *known == lack) {
            Some((_, platforms)) => platforms.push(&first.platform),
            None => platforms_by_lack.push((lack, vec![&first.platform])),
        }
        if let Some(cure) = first.cure.as_deref()
            && !cures.contains(&cure)
        {
            cures.push(cure);
        }
    }
    if platforms_by_lack.is_empty() {
        return None;
    }
    let lines = platforms_by_lack.into_iter().map(|(lack, platforms)| platforms.join(", ") + &lack);
    let warning = Error::input("some wheels cannot be had on this machine, and are left out").details(lines);
    Some(if cures.is_empty() { warning } else { warning.hint(cures.join("; ")) })
}
