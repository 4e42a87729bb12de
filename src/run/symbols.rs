//! `--debug-symbols`: takes the debug information out of a wheel's own binaries, for an archive beside the wheel.

use std::path::{Path, PathBuf};

use super::task::Task;
use crate::binary::{self, Library};
use crate::bundle;
use crate::contents::{Contents, Entry, Source};
use crate::error::{Error, Result, first_few};
use crate::system::files::empty_folder;

/// The archive's path, beside the wheel's.
pub fn archive_of(wheel: &Path) -> PathBuf {
    wheel.with_extension("debug.zip")
}

/// Strips the binaries in `contents`, which are patched already, and returns the archive's contents. An ELF file goes
/// into it whole. The libraries that come from outside the project are left alone.
pub fn split(
    task: &Task,
    source: &Path,
    contents: &mut Contents,
    libraries: &bundle::Outcome,
) -> Result<Contents> {
    let flavour = &task.cell.flavour;
    let folder = task.scratch().join("symbols");
    empty_folder(&folder)?;
    let is_from_outside = |path: &str| {
        let bundled = libraries.bundled.iter().find(|library| library.path == path);
        bundled.is_some_and(|library| {
            !flavour.tree.holds(&library.source) && !library.source.starts_with(source)
        })
    };
    let mut archive = Contents::default();
    let mut lacking = Vec::new();
    for (number, (path, entry)) in contents.clone().iter().enumerate() {
        let Some(file) = entry.path() else { continue };
        if is_from_outside(path)
            || Library::read_for(file, flavour.platform.os).unwrap_or_default().is_empty()
        {
            continue;
        }
        let Some((information, place)) = binary::debug_information(file) else {
            lacking.push(path.to_owned());
            continue;
        };
        // The tree's next build may overwrite the original.
        let copy = folder.join(format!("{number}.debug"));
        fs_err::copy(information, &copy)?;
        archive.replace(&place, Entry { executable: false, ..Entry::file(&copy, "--debug-symbols")? })?;
        if let Some(bytes) = binary::stripped(&fs_err::read(file)?) {
            let stripped = folder.join(number.to_string());
            fs_err::write(&stripped, bytes)?;
            contents.replace(path, Entry { source: Source::File(stripped), ..entry.clone() })?;
        }
    }
    if !lacking.is_empty() {
        let warning =
            Error::step("some binaries have no debug information, or no build id").detail(first_few(lacking));
        task.warn(
            &warning.hint("unless they came prebuilt, keep the project's own commands from stripping them"),
        );
    }
    Ok(archive)
}
