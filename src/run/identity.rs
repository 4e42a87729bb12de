//! What a cell's wheel is called, and which interpreters it is for. The project's own backend tells only by building it.

use super::record::CoverableCell;
use super::task::Task;
use crate::backend::{Flavour, OwnWheel, Tag};
use crate::error::Result;
use crate::plan::{WheelTest, flavour_metadata};
use crate::stage::Values;
use crate::wheel::Metadata;

/// A built cell's metadata and tags, with what the recipe adds.
pub struct Identity<'a> {
    pub metadata: Metadata,
    /// For templates.
    pub values: Values,
    pub tag: Tag,
    pub purelib: bool,
    pub build_tag: Option<String>,
    /// The later cells that this wheel makes needless.
    pub covered: Vec<&'a CoverableCell<'a>>,
    /// The cell's own tests, and those of the covered cells.
    pub tests: Vec<&'a WheelTest>,
}

impl<'a> Identity<'a> {
    pub fn of(task: &'a Task<'a>, own: Option<OwnWheel>) -> Result<Self> {
        let cell = task.cell;
        let plan = &cell.wheel;
        let OwnWheel { metadata: project, tag, purelib, build_tag } = own.unwrap_or_else(|| OwnWheel {
            metadata: task.metadata.cloned().expect("a cell that makes no wheel has been described"),
            tag: plan.tag.clone(),
            purelib: plan.purelib,
            build_tag: plan.build_tag.clone(),
        });
        // The recipe's `py-api` beats the backend. So does `--abi3`, unless the wheel has no module.
        let needs_no_abi = plan.tag.forced_floor.is_some() && tag.is_for_any_python();
        let tag = if plan.tag.is_shared && !needs_no_abi { plan.tag.clone() } else { tag };
        let mut metadata = flavour_metadata(&cell.flavour, &project)?;
        for requirement in &cell.requires {
            metadata.add_requirement(requirement)?;
        }
        let covered = CoverableCell::covered_by(&task.later, cell, &tag);
        let mut tests = Vec::from_iter(&cell.tests);
        tests.extend(covered.iter().flat_map(|later| &later.cell.tests));
        Ok(Self {
            metadata,
            values: values(&cell.flavour, &project)?,
            tag,
            purelib,
            build_tag,
            covered,
            tests,
        })
    }

    pub fn has_test(&self) -> bool {
        self.tests.iter().any(|test| !test.is_skipped)
    }

    /// What its wheel requires of the library wheel of this name.
    pub fn library_requirement(&self, name: &str) -> String {
        format!("{name}=={}", self.metadata.version())
    }
}

/// The values for a flavour's templates. `project` is the metadata without the flavour's name and label.
pub fn values(flavour: &Flavour, project: &Metadata) -> Result<Values> {
    Ok(Values {
        name: project.name().to_owned(),
        version: flavour_metadata(flavour, project)?.version(),
        plain_version: project.version(),
        flavour: if flavour.is_named { flavour.name.clone() } else { String::new() },
        build_info: None,
    })
}
