//! File operations that std lacks: whole writes, state files, locks, and paths that are the same on every host.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::system::process::check_interrupt;

/// Marks a folder as a build tree of ours, and is its lock.
pub const TREE_MARKER: &str = ".whlfactory-tree";

/// The lock at the top of a static index.
pub const INDEX_LOCK: &str = ".whlfactory-lock";

/// How the name of a file starts and ends while it is written. Its writer holds a lock on it.
const PARTIAL_PREFIX: &str = ".whlfactory-";
const PARTIAL_SUFFIX: &str = ".partial";

/// Writes to a temporary name, then renames.
pub fn write_whole(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    fill_whole(path, |file| Ok(file.write_all(bytes.as_ref())?))
}

/// Copies to a temporary name, then renames. The copy has the default mode, not the source's.
pub fn copy_whole(from: &Path, to: &Path) -> Result<()> {
    let from = fs_err::File::open(from)?.into_parts().0;
    fill_whole(to, |file| {
        while io::copy(&mut (&from).take(32 << 20), file)? > 0 {
            check_interrupt()?;
        }
        Ok(())
    })
}

fn fill_whole(path: &Path, fill: impl FnOnce(&mut fs_err::File) -> Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs_err::create_dir_all(folder)?;
    let (locked, partial) = new_partial(folder)?.into_parts();
    fill(&mut fs_err::File::from_parts(locked.try_clone()?, path))?;
    // Windows will not rename a file that is open. Elsewhere the lock lasts until the file has its name.
    #[cfg(windows)]
    drop(locked);
    rename(&partial, path)
}

fn new_partial(folder: &Path) -> io::Result<tempfile::NamedTempFile> {
    loop {
        let partial = tempfile::Builder::new()
            .prefix(PARTIAL_PREFIX)
            .suffix(PARTIAL_SUFFIX)
            .make_in(folder, |name| fs_err::File::create_new(name).map(|file| file.into_parts().0))?;
        // Until it is locked, another run may take it for a dead one. Where locks fail, no run removes any.
        if partial.as_file().lock().is_err() || partial.path().exists() {
            return Ok(partial);
        }
    }
}

/// Removes the unfinished files that killed runs left in a folder. Those of a live run are locked, and stay.
pub fn remove_dead_partials(folder: &Path) {
    let is_partial = |path: &PathBuf| {
        let name = name_of(path);
        name.starts_with(PARTIAL_PREFIX) && name.ends_with(PARTIAL_SUFFIX) && path.is_file()
    };
    for path in children(folder).into_iter().filter(is_partial) {
        if let Ok(file) = File::options().write(true).open(&path)
            && file.try_lock().is_ok()
        {
            // Another user's file may not be ours to remove, and is in nobody's way.
            let _ = std::fs::remove_file(path);
        }
    }
}

/// Tries to make a file in a folder, or where the folder would be made. Modes do not tell: root may meet a read-only disk.
pub fn check_writable(folder: &Path) -> Result<()> {
    let existing = folder.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
    let failed = |error: io::Error| {
        Error::input(format!("cannot write in {}", folder.display())).detail(error.kind().to_string())
    };
    tempfile::tempfile_in(existing).map(drop).map_err(failed)
}

/// Leaves a file that already has these bytes alone, so that nothing is rebuilt for its time.
pub fn write_if_changed(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    if std::fs::read(path).is_ok_and(|old| old == bytes.as_ref()) { Ok(()) } else { write_whole(path, bytes) }
}

pub fn save(path: &Path, state: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec(state);
    write_whole(path, json.map_err(|error| Error::step(format!("cannot save {}: {error}", path.display())))?)
}

/// `None` if the file is absent or damaged: state is made again, never repaired.
pub fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

/// The first KiB of a file, as text: enough to tell what a script runs. Empty if it cannot be read.
pub fn start_of(path: &Path) -> String {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(1024).read_to_end(&mut start));
    String::from_utf8_lossy(&start).into_owned()
}

/// What is in a folder, in order of name. One that cannot be read holds nothing.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut children: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    // They differ only in their last part, so this is the order of paths, and several times quicker.
    children.sort_unstable_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
    children
}

/// Removes a folder of ours, if it is there. A build may have left read-only folders in it, as Go's does.
pub fn remove_folder(folder: &Path) -> Result<()> {
    retry_while_in_use(|| {
        let outcome = unless_absent(fs_err::remove_dir_all(folder));
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
            make_writable(folder);
            return unless_absent(fs_err::remove_dir_all(folder));
        }
        outcome
    })
}

/// Changes a folder and those in it, and follows no link. What cannot be changed shows in the removal's error.
fn make_writable(folder: &Path) {
    let Ok(metadata) = folder.symlink_metadata() else { return };
    if !metadata.is_dir() {
        return;
    }
    let mut permissions = metadata.permissions();
    #[cfg(unix)]
    std::os::unix::fs::PermissionsExt::set_mode(&mut permissions, 0o700);
    #[cfg(windows)]
    #[expect(clippy::permissions_set_readonly_false, reason = "on Windows it clears one attribute")]
    permissions.set_readonly(false);
    let _ = std::fs::set_permissions(folder, permissions);
    for child in children(folder) {
        make_writable(&child);
    }
}

/// Removes a file of ours, if it is there.
pub fn remove_file(path: &Path) -> Result<()> {
    retry_while_in_use(|| unless_absent(fs_err::remove_file(path)))
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    retry_while_in_use(|| fs_err::rename(from, to))
}

fn unless_absent(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Windows will not move or remove a file that is in use, and virus scanners use each new one for a moment.
fn retry_while_in_use(attempt: impl Fn() -> io::Result<()>) -> Result<()> {
    const SHARING_VIOLATION: i32 = 32;
    let in_use = io::Error::from_raw_os_error(SHARING_VIOLATION).kind();
    let signs = [in_use, ErrorKind::PermissionDenied, ErrorKind::DirectoryNotEmpty];
    let mut pauses = (0..9).map(|tries| Duration::from_millis(10 << tries));
    loop {
        match (attempt(), pauses.next()) {
            (Err(error), pause) if cfg!(windows) && signs.contains(&error.kind()) => {
                let cure = "close the program that has it open: a Python that imported the module, or a shell in that folder";
                let Some(pause) = pause else { return Err(Error::from(error).hint(cure)) };
                std::thread::sleep(pause);
                check_interrupt()?;
            }
            (outcome, _) => return Ok(outcome?),
        }
    }
}

/// Locks a file, which it makes if need be, until the result is dropped. It polls, so that Ctrl-C ends the wait.
pub fn lock(path: &Path, on_wait: impl FnOnce()) -> Result<File> {
    let (file, _) =
        fs_err::OpenOptions::new().create(true).write(true).truncate(false).open(path)?.into_parts();
    let mut on_wait = Some(on_wait);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(TryLockError::WouldBlock) => {
                if let Some(tell) = on_wait.take() {
                    tell();
                }
            }
        }
        std::thread::sleep(Duration::from_millis(50));
        check_interrupt()?;
    }
}

pub fn set_modified(path: &Path, time: SystemTime) -> io::Result<()> {
    File::options().read(true).write(cfg!(windows)).open(path)?.set_modified(time)
}

/// Always false on Windows, which has no executable bit.
pub fn is_executable(_metadata: &std::fs::Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::mode(_metadata) & 0o100 != 0;
    #[cfg(windows)]
    false
}

/// Makes `folder`, which must be ours, an empty folder.
pub fn empty_folder(folder: &Path) -> Result<()> {
    remove_folder(folder)?;
    Ok(fs_err::create_dir_all(folder)?)
}

/// Resolves `.` and `..` by spelling alone.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                normal.pop();
            }
            other => normal.push(other),
        }
    }
    normal
}

/// An absolute path with links resolved, as far as it exists.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let resolved =
        path.ancestors().find_map(|known| Some(real(known).ok()?.join(path.strip_prefix(known).ok()?)));
    Ok(normalize(&resolved.unwrap_or(path)))
}

/// A path, and then each place that it leads to as a link. It gives up in a loop, as the kernel does.
pub fn links_from(path: &Path) -> impl Iterator<Item = PathBuf> {
    let target = |link: &PathBuf| Some(link.parent()?.join(std::fs::read_link(link).ok()?));
    std::iter::successors(Some(path.components().collect()), target).take(40)
}

/// Like `resolve`, but also through a link whose target is yet to be made.
pub fn follow(path: &Path) -> Result<PathBuf> {
    let end = links_from(path).last().expect("the path itself comes first");
    if end.is_symlink() {
        return Err(Error::input(format!("{} is a loop of links", path.display())).hint("name another place"));
    }
    resolve(&end)
}

/// `canonicalize`, in a spelling that other programs can use. On Windows that has no `\\?\`, so a network drive
/// keeps its letter and a very long path its links.
pub fn real(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    let real = fs_err::canonicalize(&path)?;
    match dunce::simplified(&real) {
        verbatim if verbatim.to_string_lossy().starts_with(r"\\?\") => std::path::absolute(path),
        plain => Ok(plain.to_owned()),
    }
}

/// The top folder of the git repository that a folder is in.
pub fn repository_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}

/// The last part of a path, as text.
pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A path with forward slashes, as wheels, globs and CMake want it. Windows takes it too.
pub fn slashed(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

/// On Windows this takes a privilege.
pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return fs_err::os::unix::fs::symlink(target, link);
    #[cfg(windows)]
    {
        use fs_err::os::windows::fs::{symlink_dir, symlink_file};
        let is_folder = link.with_file_name("").join(target).is_dir();
        if is_folder { symlink_dir(target, link) } else { symlink_file(target, link) }
    }
}
