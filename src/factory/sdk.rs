//! Makes a flavour's SDK archive out of its first cell.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::produce::Bundling;
use super::run::{Run, Task};
use super::{Cell, Flavour, Manner};
use crate::backend::Built;
use crate::bundle;
use crate::contents::{Contents, Entry, Source};
use crate::error::Result;
use crate::stage::sdk::{DISTRIBUTION, Sdk};
use crate::stage::{self};
use crate::system::process::check_interrupt;
use crate::wheel::Metadata;
use crate::wheel::SdkFormat;

/// An archive to write.
pub struct Draft {
    contents: Contents,
    pub bundled: Vec<bundle::Bundled>,
    format: SdkFormat,
    /// In the cell's scratch folder.
    file: PathBuf,
}

impl Manner {
    /// The folder and the format of this cell's archive, if it is to make one.
    pub(super) fn sdk_of(&self, flavour: &Flavour, cell: &Cell) -> Option<(&Path, SdkFormat)> {
        let (folder, format) = self.sdk.as_ref().filter(|_| flavour.cells[0].id == cell.id)?;
        Some((folder, format.unwrap_or(SdkFormat::Zip)))
    }
}

impl Run<'_> {
    /// `staged` and `shipped` are the wheel's contents before and after its libraries were added.
    pub fn stage_sdk(
        &self,
        task: &Task,
        job: &stage::StageInputs,
        (staged, shipped): (&Contents, &Contents),
        metadata: &Metadata,
        built: &Built,
    ) -> Result<Option<Draft>> {
        let Task { workplace, cell, .. } = task;
        let Some((_, format)) = self.manner.sdk_of(workplace.flavour, cell) else { return Ok(None) };
        let scratch = workplace.flavour.tree.scratch(&cell.interpreter.name()).join("sdk");
        let job = stage::StageInputs { layout: &cell.sdk, installed: &scratch.join("nothing"), ..*job };
        let mut sdk = Sdk::new(&job)?;

        // A C++ user has no pip to fetch libraries.
        let settings = bundle::Settings { depend: Vec::new(), ..cell.runtime.clone() };
        let bundling = Bundling { settings: &settings, distribution: DISTRIBUTION, scratch: &scratch };
        let bundle::Outcome { bundled, .. } = sdk.add_libraries(staged, |libraries| {
            let outcome = self.make_self_contained(task, libraries, built, bundling);
            outcome.map_err(|error| error.context("cannot complete the SDK archive's libraries"))
        })?;
        sdk.add_headers(staged)?;

        let stem = metadata.stem()?;
        for part in [shipped, &metadata.dist_info()?] {
            sdk.add_package(part, &format!("{stem}.dist-info"))?;
        }
        let file = scratch.join(format!("{stem}-{}{}", self.platform.name(), format.suffix()));
        Ok(Some(Draft { contents: sdk.into_contents(), bundled, format, file }))
    }

    pub fn pack_sdk(&self, draft: Draft) -> Result<PathBuf> {
        self.packer.write_archive(&draft.contents, draft.format, &draft.file)?;
        Ok(draft.file)
    }
}

impl Draft {
    /// Copies these source files now, so that they may be overwritten or deleted.
    pub fn secure(&mut self, at_risk: impl Fn(&Path) -> bool) -> Result<()> {
        let mut copies = HashMap::new();
        for (path, entry) in self.contents.clone().iter() {
            let Some(file) = entry.path().filter(|file| at_risk(file)) else { continue };
            let unused = self.file.with_file_name(copies.len().to_string());
            let copy = copies.entry(file.to_owned()).or_insert(unused);
            if !copy.exists() {
                check_interrupt()?;
                fs_err::copy(file, &copy)?;
            }
            self.contents.replace(path, Entry { source: Source::File(copy.clone()), ..entry.clone() })?;
        }
        Ok(())
    }
}
