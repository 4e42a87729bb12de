//! Copies of libraries beside native programs. They are marked, or the next cell would take them for originals.

use std::path::{Path, PathBuf};

use super::graph::two_libraries;
use super::sections::is_same_build;
use super::{Bundled, Outcome, name};
use crate::error::Result;
use crate::system::process::check_interrupt;
use crate::system::stamp::Stamp;

/// A folder with a file for each copy beside it. That holds the copy's size and time, once it is whole.
const MARKS: &str = ".whlfactory-copies";

fn mark(file: &Path) -> PathBuf {
    file.with_file_name(MARKS).join(name::of(file))
}

fn sign(file: &Path) -> String {
    Stamp::of(file).map_or(String::new(), |stamp| format!("{} {}", stamp.size, stamp.modified))
}

pub fn is_copy(file: &Path) -> bool {
    std::fs::read_to_string(mark(file)).is_ok_and(|text| text.is_empty() || text == sign(file))
}

pub fn is_copy_or_mark(file: &Path) -> bool {
    is_copy(file) || file.parent().is_some_and(|folder| folder.ends_with(MARKS))
}

/// Copies the bundled libraries, unpatched and under their own names, for programs that run from `folder`.
pub fn copy_beside(outcome: &Outcome, folder: &Path) -> Result<()> {
    for (index, bundled) in outcome.bundled.iter().enumerate() {
        let is_rival = |other: &&Bundled| {
            other.names[0] == bundled.names[0] && !is_same_build(&other.source, &bundled.source)
        };
        if let Some(other) = outcome.bundled[..index].iter().find(is_rival) {
            let files = [other, bundled].map(|it| it.source.display().to_string());
            return Err(two_libraries(
                &bundled.names[0],
                files,
                "`runtime.copy-to` has room for one in each folder",
            ));
        }
        bundled.names.iter().try_for_each(|name| copy(&bundled.source, &folder.join(name)))?;
    }
    Ok(())
}

/// Leaves alone a copy that is current, and any file that it did not make, such as the source itself.
fn copy(source: &Path, target: &Path) -> Result<()> {
    let original = fs_err::metadata(source)?;
    let modified = original.modified()?;
    if let Ok(old) = fs_err::symlink_metadata(target)
        && (!is_copy(target) || (old.len() == original.len() && old.modified()? == modified))
    {
        return Ok(());
    }
    check_interrupt()?;
    let marks = target.with_file_name(MARKS);
    fs_err::create_dir_all(&marks)?;
    fs_err::write(mark(target), "")?;
    // Windows lets nothing else write or rename a file while it is open.
    let (mut file, copy) = tempfile::NamedTempFile::new_in(marks)?.into_parts();
    std::io::copy(fs_err::File::open(source)?.file_mut(), &mut file)?;
    file.set_modified(modified)?;
    #[cfg(unix)]
    file.set_permissions(original.permissions())?;
    drop(file);
    crate::system::files::rename(&copy, target)?;
    Ok(fs_err::write(mark(target), sign(target))?)
}
