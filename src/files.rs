//! File operations that std lacks: whole writes, state files and paths by their spelling.

use std::path::{Component, Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Marks a folder as a build tree of ours, and is its lock.
pub const TREE_MARKER: &str = ".whlfactory-tree";

/// Writes to a temporary name, then renames.
pub fn write_whole(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs_err::create_dir_all(folder)?;
    let temporary = tempfile::Builder::new()
        .prefix(".whlfactory-")
        .make_in(folder, |name| std::fs::File::create_new(name))?;
    fs_err::write(temporary.path(), bytes)?;
    Ok(fs_err::rename(temporary.path(), path)?)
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

/// What is in a folder, in order of name. One that cannot be read holds nothing.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut children: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    children.sort();
    children
}

/// Removes a folder of ours, if it is there.
pub fn remove_folder(folder: &Path) -> Result<()> {
    match fs_err::remove_dir_all(folder) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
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
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// An absolute path with links resolved, as far as it exists.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let real = path
        .ancestors()
        .find_map(|known| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?)));
    Ok(normalize(&real.unwrap_or(path)))
}
