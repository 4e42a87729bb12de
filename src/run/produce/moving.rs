//! Moves what a build has written. The trees, or a folder of the project's such as cargo's `target`, may be on another
//! disk than the project.

use std::path::Path;

use crate::error::Result;
use crate::system::files::{remove_file, remove_folder, rename, symlink};

/// Moves a file, a link or a folder, in place of any file at `to`.
pub fn move_to(from: &Path, to: &Path) -> Result<()> {
    if rename(from, to).is_ok() {
        return Ok(());
    }
    copy(from, to)?;
    if from.symlink_metadata()?.is_dir() { remove_folder(from) } else { remove_file(from) }
}

/// A pipe or a socket holds no data, and is not copied.
fn copy(from: &Path, to: &Path) -> Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_symlink() {
        remove_file(to)?;
        symlink(&fs_err::read_link(from)?, to)?;
    } else if kind.is_file() {
        fs_err::copy(from, to)?;
    } else if kind.is_dir() {
        fs_err::create_dir_all(to)?;
        for child in fs_err::read_dir(from)? {
            let name = child?.file_name();
            copy(&from.join(&name), &to.join(&name))?;
        }
    }
    Ok(())
}
