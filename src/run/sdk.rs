//! Makes a flavour's SDK archive out of its first cell.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::libraries::Bundler;
use crate::bundle;
use crate::contents::{Contents, Entry, Source};
use crate::error::Result;
use crate::stage::StageInputs;
use crate::stage::sdk::{DISTRIBUTION, Sdk};
use crate::system::process::check_interrupt;
use crate::wheel::{Packer, SdkFormat};

/// An archive to write.
pub struct Draft {
    contents: Contents,
    pub bundled: Vec<bundle::Bundled>,
    format: SdkFormat,
    /// In the cell's scratch folder.
    file: PathBuf,
}

/// `None` unless the cell is to make one. `staged` and `shipped` are the wheel's contents before and after its
/// libraries were added.
pub fn stage(
    bundler: &Bundler,
    wheel: &StageInputs,
    staged: &Contents,
    shipped: &Contents,
) -> Result<Option<Draft>> {
    let task = bundler.task;
    let cell = task.cell;
    let Some(&(_, format)) = task.sdk else { return Ok(None) };
    let scratch = task.scratch().join("sdk");
    let inputs = StageInputs { layout: &cell.sdk, installed: &scratch.join("nothing"), ..*wheel };
    let mut sdk = Sdk::new(&inputs)?;

    // A C++ user has no pip to fetch libraries.
    let settings = bundle::LibrarySettings { depend: Vec::new(), ..cell.libraries.settings.clone() };
    let bundle::Outcome { bundled, .. } = sdk.add_libraries(staged, |libraries| {
        let outcome = bundler.complete(libraries, &settings, DISTRIBUTION, &scratch);
        outcome.map_err(|error| error.context("cannot complete the SDK archive's libraries"))
    })?;
    sdk.add_headers(staged)?;

    let stem = bundler.identity.metadata.stem()?;
    for part in [shipped, &bundler.identity.metadata.dist_info()?] {
        sdk.add_package(part, &format!("{stem}.dist-info"))?;
    }
    let file = scratch.join(format!("{stem}-{}{}", cell.flavour.platform.name(), format.suffix()));
    Ok(Some(Draft { contents: sdk.into_contents(), bundled, format, file }))
}

impl Draft {
    pub fn pack(self, packer: &Packer) -> Result<PathBuf> {
        packer.write_archive(&self.contents, self.format, &self.file)?;
        Ok(self.file)
    }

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
