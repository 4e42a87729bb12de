//! `Staged → Packed`: writes the wheel. This overlaps the next build.

use std::path::PathBuf;

use super::stage::{Origin, Staged};
use super::task::Task;
use crate::error::Result;
use crate::event::{Event, Step};
use crate::system::stamp::file_digest;
use crate::wheel::{self, Identity, Packer};

/// A whole wheel in the cell's scratch folder, not yet tested.
pub struct Packed {
    pub file: PathBuf,
    pub sha256: Option<String>,
    pub sdk: Option<PathBuf>,
    pub origin: Origin,
}

/// The services of packing.
pub struct PackStep<'a> {
    pub packer: &'a Packer<'a>,
    /// Whether the report needs each wheel's SHA-256.
    pub checksums: bool,
}

impl PackStep<'_> {
    pub fn run(&self, task: &Task, Staged { draft, sdk, origin }: Staged) -> Result<Packed> {
        let (cell, plan, mut metadata) = (task.cell, &task.cell.wheel, task.metadata.clone());
        origin
            .libraries
            .requirements
            .iter()
            .try_for_each(|requirement| metadata.add_requirement(requirement))?;
        let usual = if plan.purelib { "any".to_owned() } else { cell.flavour.platform.name() };
        let tag = format!("{}-{}", plan.tag.text, origin.libraries.platform_tag.as_ref().unwrap_or(&usual));
        let (build_tag, purelib) = (plan.build_tag.as_deref(), plan.purelib);
        let file =
            task.scratch().join(wheel::file_name(metadata.name(), &metadata.version(), build_tag, &tag)?);

        task.step(Step::Pack, || {
            let progress = |done, total| {
                task.log.observer.event(Event::Progress { cell: &cell.id, step: Step::Pack, done, total })
            };
            draft.write(&Identity { metadata: &metadata, tag: &tag, build_tag, purelib }, &file, progress)?;
            let sdk = sdk.map(|draft| draft.pack(self.packer)).transpose()?;
            Ok(Packed { sha256: self.checksums.then(|| file_digest(&file)).transpose()?, file, sdk, origin })
        })
    }
}
