//! The tests of wheels that are finished already. Planning them takes no compiler and no toolkit.

use super::cell::WheelTest;
use super::ci::CiJob;
use super::flavour::{self, UNNAMED};
use super::selection::Selection;
use crate::backend::{self, Flavour};
use crate::error::{Error, Result};
use crate::platform::Platform;
use crate::project::Project;
use crate::python::{Finder, Interpreter};
use crate::toolchain::gpu::Vendor;

/// How the wheels of one flavour are tested on this machine.
pub struct FlavourTests<'a> {
    project: &'a Project,
    selection: &'a Selection,
    pub flavour: Flavour,
    /// Whose device its wheels are for.
    pub vendor: Option<Vendor>,
    pub finder: Finder,
}

impl<'a> FlavourTests<'a> {
    pub fn new(project: &'a Project, selection: &'a Selection, job: &CiJob) -> Result<Self> {
        let name = job.flavour.as_deref().unwrap_or(UNNAMED);
        let flavours = flavour::selected(project, selection, None)?;
        let (_, written) = flavours.iter().find(|(other, _)| other == name).expect("a job has a flavour");
        Ok(Self {
            project,
            selection,
            flavour: flavour::without_tools(project, selection, name, written, &Platform::host())?,
            vendor: written.gpu.get().map(flavour::vendor_of),
            finder: selection.finder(project)?,
        })
    }

    /// The test that a build would run on this interpreter.
    pub fn on(&self, interpreter: &Interpreter) -> Result<WheelTest> {
        let test = WheelTest::alone(self.project, self.selection, &self.flavour, interpreter)?;
        if test.uses_build_folder(&self.flavour) {
            let error = Error::input("the test uses ${build}, which a finished wheel does not come with")
                .hint("ship what it needs in the wheel, or keep it in the project");
            return Err(self.project.file.point_at(error, "command:"));
        }
        Ok(test)
    }

    /// Whether the project was written for a backend of its own, and may import what it does not declare.
    pub fn may_import_undeclared(&self) -> bool {
        backend::for_layer(self.project, &self.flavour.layer).works_apart()
    }
}
