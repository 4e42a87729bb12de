//! `Staged → Packed`: writes the wheel. This overlaps the next build.

use std::path::PathBuf;

use super::stage::{Origin, Staged};
use super::task::Task;
use crate::error::Result;
use crate::event::{Event, Step};
use crate::system::stamp::file_digest;
use crate::wheel::{self, Identity, Packer};

/// A whole wheel in the cell's scratch folder, not yet tested.
pub struct Packed<'a> {
    pub file: PathBuf,
    pub sha256: Option<String>,
    pub sdk: Option<PathBuf>,
    pub origin: Origin<'a>,
}

/// The services of packing.
pub struct PackStep<'a> {
    pub packer: &'a Packer<'a>,
    /// Whether the report needs each wheel's SHA-256.
    pub checksums: bool,
}

impl PackStep<'_> {
    pub fn run<'a>(&self, task: &Task, Staged { draft, sdk, origin }: Staged<'a>) -> Result<Packed<'a>> {
        let (cell, identity, mut metadata) = (task.cell, &origin.identity, origin.identity.metadata.clone());
        origin
            .libraries
            .requirements
            .iter()
            .try_for_each(|requirement| metadata.add_requirement(requirement))?;
        let usual = if identity.purelib { "any".to_owned() } else { cell.flavour.platform.name() };
        let tag =
            format!("{}-{}", identity.tag.text, origin.libraries.platform_tag.as_ref().unwrap_or(&usual));
        let (build_tag, purelib) = (identity.build_tag.clone(), identity.purelib);
        let build_tag = build_tag.as_deref();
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
