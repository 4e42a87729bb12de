//! Copies of libraries beside native programs. They are marked, or the next cell would take them for originals.

use std::path::{Path, PathBuf};

use super::name;
use crate::error::Result;
use crate::system::process::check_interrupt;
use crate::system::stamp::Stamp;

/// A folder with a mark for each copy beside it. A mark is empty until its copy is whole, then has its size and time.
const MARKS: &str = ".whlfactory-copies";

fn mark(file: &Path) -> PathBuf {
    file.with_file_name(MARKS).join(name::of(file))
}

fn stamp(file: &Path) -> String {
    Stamp::of(file).map_or(String::new(), |stamp| format!("{} {}", stamp.size, stamp.modified))
}

pub fn is_copy(file: &Path) -> bool {
    std::fs::read_to_string(mark(file)).is_ok_and(|text| text.is_empty() || text == stamp(file))
}

pub fn is_copy_or_mark(file: &Path) -> bool {
    is_copy(file) || file.parent().is_some_and(|folder| folder.ends_with(MARKS))
}

/// Leaves alone a copy that is current, and any file that it did not make, such as the source itself.
pub fn copy(source: &Path, target: &Path) -> Result<()> {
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
    Ok(fs_err::write(mark(target), stamp(target))?)
}
