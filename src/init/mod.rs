//! Writes a first recipe for a project, from what its files say.

mod cibuildwheel;
mod recipe;

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::backend::{self, Survey};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::project::OWN_BUILD_SYSTEM;
use crate::project::recipe::FILE_NAME;

/// Returns the recipe's path.
pub fn init(folder: &Path, observer: &dyn Observer) -> Result<PathBuf> {
    if !folder.is_dir() {
        let error = Error::input(format!("{} is not a folder", folder.display()));
        return Err(error.hint("name a project's folder"));
    }
    let path = folder.join(FILE_NAME);
    let names = [path.clone(), path.with_extension("yml")];
    if let Some(taken) = names.iter().find(|file| file.symlink_metadata().is_ok()) {
        return Err(Error::input(format!("{} exists already", taken.display()))
            .hint("edit it, or move it away to start again"));
    }
    let survey = Survey::of(folder).map_err(Error::into_input)?;
    let draft = backend::draft_recipe(&survey, observer)?;
    let translation = cibuildwheel::translate(&survey, observer)?;
    crate::system::process::check_interrupt()?;
    fs_err::File::create_new(&path)?.write_all(recipe::recipe(&survey, draft, translation).as_bytes())?;
    if !["pyproject.toml", "setup.py", "setup.cfg"].iter().any(|name| survey.has(name)) {
        fs_err::File::create_new(folder.join("pyproject.toml"))?.write_all(OWN_BUILD_SYSTEM.as_bytes())?;
        observer.note("wrote pyproject.toml too, so that pip can install the project through whlfactory");
    }
    Ok(path)
}
