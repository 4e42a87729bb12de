//! Folders of fetched programs in the cache.
//!
//! They are filled in place, because a conda environment cannot be moved. A marker written last tells a whole
//! one from what a kill left, one lock keeps two runs from filling the same one, and another keeps a folder
//! from being replaced while a run uses it.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use crate::error::Result;
use crate::system::files::{children, lock, remove_file, remove_folder};
use crate::system::process::check_interrupt;
use crate::system::walk::Walk;

const MARKER: &str = ".whole";

/// The folders in `store` that were filled to the end.
pub fn whole_folders(store: &Path) -> Vec<PathBuf> {
    children(store).into_iter().filter(|folder| folder.join(MARKER).exists()).collect()
}

/// The folders that this run uses, each with a shared lock that keeps other runs from replacing it.
static IN_USE: Mutex<BTreeMap<PathBuf, File>> = Mutex::new(BTreeMap::new());

/// What `read` finds in `folder`, after `fill` has made the folder anew unless another run just did. The folder
/// stays as it is until this run ends.
pub fn obtain<T>(
    folder: &Path,
    read: impl Fn() -> Result<T>,
    fill: impl FnOnce() -> Result<()>,
) -> Result<T> {
    let _filling = lock_beside(folder, "lock")?;
    let found = match reuse(folder, &read)? {
        Some(found) => found,
        None => {
            in_use().remove(folder);
            let _unused = lock_beside(folder, "users")?;
            refill(folder, read, fill)?
        }
    };
    hold(folder)?;
    Ok(found)
}

/// Like `obtain`, for a folder that is often out of date. Where another run still uses the old one, it takes a folder
/// beside it. To wait could mean to wait for hours, or for a run that waits for us.
pub fn obtain_any<T>(
    first: &Path,
    read: impl Fn(&Path) -> Result<T>,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<T> {
    let _filling = lock_beside(first, "lock")?;
    let mut folders = (1..).map(|number| PathBuf::from(format!("{}-{number}", first.display())));
    for folder in folders.clone().take_while(|folder| folder.with_added_extension("users").exists()) {
        if let Some(found) = reuse(&folder, || read(&folder))? {
            hold(&folder)?;
            return Ok(found);
        }
    }
    let folder = loop {
        let folder = folders.next().expect("there is always another number");
        if users(&folder)?.try_lock().is_ok() {
            break folder;
        }
    };
    let found = refill(&folder, || read(&folder), || fill(&folder))?;
    hold(&folder)?;
    Ok(found)
}

/// Deletes a file or a folder. The markers go first, so that what a kill leaves is not taken for whole.
pub fn remove(place: &Path) -> Result<()> {
    if place.is_file() {
        return remove_file(place);
    }
    let markers: Vec<PathBuf> =
        Walk::new(place).max_depth(3).paths().filter(|path| path.ends_with(MARKER)).collect();
    for marker in markers {
        remove_file(&marker)?;
    }
    remove_folder(place)
}

pub fn lock_beside(folder: &Path, suffix: &str) -> Result<File> {
    fs_err::create_dir_all(folder.parent().unwrap_or(folder))?;
    lock(&folder.with_added_extension(suffix), || ())
}

fn in_use() -> MutexGuard<'static, BTreeMap<PathBuf, File>> {
    IN_USE.lock().expect("the map is whole")
}

/// The file that each run locks while it uses `folder`.
fn users(folder: &Path) -> Result<File> {
    let mut options = fs_err::OpenOptions::new();
    options.create(true).truncate(false).read(true).write(true);
    Ok(options.open(folder.with_added_extension("users"))?.into_parts().0)
}

/// Keeps other runs from replacing `folder` until this run ends.
fn hold(folder: &Path) -> Result<()> {
    let file = users(folder)?;
    file.lock_shared()?;
    in_use().insert(folder.to_owned(), file);
    Ok(())
}

/// What `read` finds in a folder that was filled to the end. `None` if the folder must be filled again.
fn reuse<T>(folder: &Path, read: impl Fn() -> Result<T>) -> Result<Option<T>> {
    let found = if folder.join(MARKER).exists() { read().ok() } else { None };
    check_interrupt()?;
    Ok(found)
}

fn refill<T>(folder: &Path, read: impl Fn() -> Result<T>, fill: impl FnOnce() -> Result<()>) -> Result<T> {
    let marker = folder.join(MARKER);
    remove_file(&marker)?;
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

    #[test]
    fn a_folder_in_use_is_never_replaced() {
        let store = tempfile::tempdir().unwrap();
        let obtain = |text: &str| {
            let read = |folder: &Path| {
                let is_current = fs_err::read_to_string(folder.join("library"))? == text;
                if is_current {
                    Ok(folder.to_owned())
                } else {
                    Err(crate::error::Error::step("it is out of date"))
                }
            };
            let fill = |folder: &Path| crate::system::files::write_whole(&folder.join("library"), text);
            obtain_any(&store.path().join("prefix"), read, fill).unwrap()
        };
        let old = obtain("old");
        let new = obtain("new");
        assert!(old != new && obtain("old") == old);
        in_use().remove(&old);
        assert_eq!(obtain("newest"), old);
    }
}
