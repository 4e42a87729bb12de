//! Copies of libraries beside native programs. They are marked, or the next cell would take them for originals.

use std::path::{Path, PathBuf};

use super::name;
use crate::error::Result;
use crate::process::check_interrupt;

/// A folder of empty files, one for each copy beside it.
const MARKS: &str = ".whlfactory-copies";

fn mark(file: &Path) -> PathBuf {
    file.with_file_name(MARKS).join(name::of(file))
}

pub fn is_copy(file: &Path) -> bool {
    mark(file).exists()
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
    Ok(fs_err::rename(&copy, target)?)
}
