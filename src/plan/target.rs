//! One platform's part of a matrix.

use std::sync::Arc;

use super::interpreters::{self, Interpreters};
use super::left_out::LeftOut;
use super::selection::Selection;
use super::{cibuildwheel, flavour};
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
    /// Whether cibuildwheel's settings apply.
    pub is_from_cibuildwheel: bool,
    pub flavours: Vec<Arc<Flavour>>,
    pub interpreters: Interpreters,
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
            is_from_cibuildwheel: project.cibuildwheel.is_some(),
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
            if self.is_from_cibuildwheel {
                return Err(cibuildwheel::with_ways_out(error, Some(request), &self.platform));
            }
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
