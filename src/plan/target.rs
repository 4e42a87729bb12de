//! One platform's part of a matrix, and the wheels that a run leaves out.

use std::sync::Arc;

use serde::Serialize;

use super::flavour;
use super::interpreters::{self, Interpreters};
use super::selection::Selection;
use crate::backend::Flavour;
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::platform::Platform;
use crate::project::Project;
use crate::python::Request;

/// The flavours and the interpreters of one platform.
pub struct Target {
    pub platform: Platform,
    /// Whether the user wants only those of its wheels that can be had.
    pub is_optional: bool,
    pub flavours: Vec<Arc<Flavour>>,
    pub interpreters: Interpreters,
}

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

impl Target {
    pub(super) fn new(
        project: &Project,
        selection: &Selection,
        platform: &Platform,
        left_out: &mut Vec<LeftOut>,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let flavours = flavour::choose(project, selection, platform, left_out, observer)?;
        Ok(Self {
            platform: platform.clone(),
            is_optional: selection.is_optional(platform),
            flavours: flavours.into_iter().map(Arc::new).collect(),
            interpreters: interpreters::choose(project, selection, platform)?,
        })
    }

    /// Whether the run goes on without a Python that cannot be had.
    pub fn can_lack_pythons(&self) -> bool {
        self.is_optional || self.interpreters.took_installed
    }

    /// Gives up a missing interpreter. The error comes back if the user has asked for that one.
    pub fn give_up(&mut self, request: &Request, error: Error) -> Result<LeftOut> {
        if !self.can_lack_pythons() {
            return Err(error);
        }
        self.interpreters.missing.retain(|other| other != request);
        Ok(LeftOut { python: Some(request.to_string()), ..LeftOut::new(&self.platform, error) })
    }

    /// Chooses the interpreters again after a fetch, less those that have been given up.
    pub fn look_again(&mut self, project: &Project, selection: &Selection) -> Result<()> {
        let fetched = std::mem::take(&mut self.interpreters.missing);
        self.interpreters = interpreters::choose(project, selection, &self.platform)?;
        self.interpreters.missing.retain(|request| fetched.contains(request));
        Ok(())
    }

    pub(super) fn cell_count(&self) -> usize {
        self.flavours.len() * (self.interpreters.found.len() + self.interpreters.missing.len())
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
