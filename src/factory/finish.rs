//! The part of a cell's work that overlaps the next build: pack, test and deliver.

use std::path::PathBuf;

use super::deliver::{deliver, rivals_warning};
use super::produce::{Origin, Staged};
use super::report::{Tested, Wheel};
use super::resume::Record;
use super::run::{Run, Task};
use crate::error::Result;
use crate::event::{Event, Observer, Step};
use crate::fingerprint::{Reading, Seen};
use crate::system::stamp::file_digest;
use crate::wheel::{self, Identity};

/// A whole wheel in the cell's scratch folder, not yet tested.
pub struct Packed {
    file: PathBuf,
    sha256: Option<String>,
    sdk: Option<PathBuf>,
    origin: Origin,
}

impl Run<'_> {
    pub fn pack(&self, task: &Task, staged: Staged) -> Result<Packed> {
        let Task { workplace, cell, .. } = task;
        let Staged { draft, sdk, mut metadata, origin } = staged;
        let runtime = &origin.runtime;
        let _permit = self.jobs.take();
        runtime.requirements.iter().try_for_each(|requirement| metadata.add_requirement(requirement))?;
        let platform = runtime
            .platform_tag
            .clone()
            .unwrap_or_else(|| if cell.purelib { "any".to_owned() } else { self.platform.name() });
        let tag = format!("{}-{platform}", cell.tag.text);
        let identity = Identity {
            metadata: &metadata,
            tag: &tag,
            build_tag: cell.build_tag.as_deref(),
            purelib: cell.purelib,
        };
        let scratch = workplace.flavour.tree.scratch(&cell.interpreter.name());
        let packed =
            scratch.join(wheel::file_name(metadata.name(), &metadata.version(), identity.build_tag, &tag)?);

        let (sha256, sdk) = self.journal.step(&cell.id, Step::Pack, || {
            let progress = |done, total| {
                self.journal.event(Event::Progress { cell: &cell.id, step: Step::Pack, done, total })
            };
            draft.write(&identity, &packed, progress)?;
            let sdk = sdk.map(|draft| self.pack_sdk(draft)).transpose()?;
            Ok((self.manner.checksums.then(|| file_digest(&packed)).transpose()?, sdk))
        })?;
        Ok(Packed { file: packed, sha256, sdk, origin })
    }

    /// Tests run one at a time, since they may share a port or a GPU.
    pub fn finish(
        &self,
        task: &Task,
        Packed { file: packed, sha256, sdk, origin }: Packed,
    ) -> Result<Record> {
        let Task { workplace, cell, .. } = task;
        let Origin { modules, runtime, built, sources, revision } = origin;
        let tested_on = match self.manner.test && !cell.skip_test {
            true => self.test(task, &packed, &modules, &runtime, &built)?,
            false => Vec::new(),
        };

        let path = deliver(&packed, &self.manner.out_dir)?;
        rivals_warning(&path).inspect(|warning| self.journal.warn(warning));
        let sdk = sdk
            .zip(self.manner.sdk.as_ref())
            .map(|(file, (folder, _))| deliver(&file, folder))
            .transpose()?;
        crate::system::files::remove_folder(&workplace.flavour.tree.scratch(&cell.interpreter.name()))?;
        let test = if tested_on.len() == cell.trials.len() { Tested::Passed } else { Tested::No };
        let bundled = runtime.bundled.into_iter().map(|library| library.path).collect();
        let wheel =
            Wheel { size: fs_err::metadata(&path)?.len(), path, sha256, test, tested_on, bundled, sdk };
        let mut inputs = built.inputs;
        inputs.add_file(&wheel.path, Reading::Small);
        let record = Record {
            settings: task.settings.clone(),
            sources,
            metadata: self.description.digest(),
            inputs,
            revision,
            sdk: wheel.sdk.as_deref().and_then(|path| Seen::of(path, Reading::Small)),
            wheel,
            summary: built.summary,
        };
        record.save(workplace.flavour, cell)?;
        Ok(record)
    }
}
