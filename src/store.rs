//! Folders of fetched programs in the cache.
//!
//! They are filled in place, because a conda environment cannot be moved. A marker written last tells a whole
//! one from what a kill left, and a lock keeps two runs from filling the same one.

use std::fs::TryLockError;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::Result;
use crate::files::{children, remove_folder};
use crate::process::check_interrupt;

const MARKER: &str = ".whole";

/// The folders in `store` that were filled to the end.
pub fn whole_folders(store: &Path) -> Vec<PathBuf> {
    children(store).into_iter().filter(|folder| folder.join(MARKER).exists()).collect()
}

/// What `read` finds in `folder`, after `fill` has made the folder anew unless another run just did.
pub fn obtain<T>(
    folder: &Path,
    read: impl Fn() -> Result<T>,
    fill: impl FnOnce() -> Result<()>,
) -> Result<T> {
    let _lock = lock(folder)?;
    let marker = folder.join(MARKER);
    if marker.exists() {
        if let Ok(found) = read() {
            return Ok(found);
        }
        check_interrupt()?;
        fs_err::remove_file(&marker)?;
    }
    remove_folder(folder)?;
    let found = fill().and_then(|()| read());
    match found {
        Ok(_) => fs_err::write(marker, "")?,
        // The failure to fill is the one to report.
        Err(_) => drop(remove_folder(folder)),
    }
    found
}

/// Polls, so that Ctrl-C ends the wait.
fn lock(folder: &Path) -> Result<std::fs::File> {
    fs_err::create_dir_all(folder.parent().unwrap_or(folder))?;
    let mut name = folder.as_os_str().to_owned();
    name.push(".lock");
    let (file, _) = fs_err::File::create(name)?.into_parts();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(50)),
        }
        check_interrupt()?;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn rivals_fill_a_folder_once_and_drop_what_a_kill_left() {
        let store = tempfile::tempdir().unwrap();
        let folder = store.path().join("3.9");
        fs_err::create_dir(&folder).unwrap();
        fs_err::write(folder.join("tool"), "half").unwrap();
        assert!(whole_folders(store.path()).is_empty());

        let fills = AtomicUsize::new(0);
        let read = || Ok(fs_err::read_to_string(folder.join("tool"))?);
        let fill = || {
            fills.fetch_add(1, Ordering::SeqCst);
            fs_err::create_dir(&folder)?;
            Ok(fs_err::write(folder.join("tool"), "whole")?)
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert_eq!(obtain(&folder, read, fill).unwrap(), "whole"));
            }
        });
        assert_eq!(fills.into_inner(), 1);
        assert_eq!(whole_folders(store.path()), [folder]);
    }
}
