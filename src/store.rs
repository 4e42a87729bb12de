//! Folders of fetched programs in the cache.
//!
//! They are filled in place, because a conda environment cannot be moved. A marker written last tells a whole
//! one from what a kill left, and a lock keeps two runs from filling the same one.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::files::{children, lock, remove_folder};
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
    fs_err::create_dir_all(folder.parent().unwrap_or(folder))?;
    let _lock = lock(&folder.with_added_extension("lock"), || ())?;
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
