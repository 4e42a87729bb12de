//! `Staged → Packed`: writes the wheel. This overlaps the next build.

use std::path::PathBuf;

use super::stage::{Origin, Staged};
use super::symbols;
use super::task::Task;
use crate::error::Result;
use crate::event::{Event, Step};
use crate::system::stamp::file_digest;
use crate::wheel::{self, Identity, Packer, SdkFormat};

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
        let cell = task.cell;
        let identity = &origin.identity;
        let mut metadata = identity.metadata.clone();
        for requirement in &origin.libraries.requirements {
            metadata.add_requirement(requirement)?;
        }
        let platform = match &origin.libraries.platform_tag {
            Some(platform) => platform.clone(),
            None if identity.purelib => "any".to_owned(),
            None if cell.flavour.platform.libc.is_some() => {
                cell.platform_tag().unwrap_or(cell.flavour.platform.plain_tag())
            }
            None => cell.flavour.platform.plain_tag(),
        };
        let tag = format!("{}-{platform}", identity.tag.text);
        let purelib = identity.purelib;
        let build_tag = identity.build_tag.clone();
        let build_tag = build_tag.as_deref();
        let name = wheel::file_name(metadata.name(), &metadata.version(), build_tag, &tag)?;
        let file = task.scratch().join(name);

        task.step(Step::Pack, || {
            let progress = |done, total| {
                task.log.observer.event(Event::Progress { cell: &cell.id, step: Step::Pack, done, total })
            };
            draft.write(&Identity { metadata: &metadata, tag: &tag, build_tag, purelib }, &file, progress)?;
            let sdk = sdk.map(|draft| draft.pack(self.packer)).transpose()?;
            if let Some(symbols) = &origin.symbols {
                self.packer.write_archive(symbols, SdkFormat::Zip, &symbols::archive_of(&file))?;
            }
            let sha256 = if self.checksums { Some(file_digest(&file)?) } else { None };
            Ok(Packed { file, sha256, sdk, origin })
        })
    }
}
