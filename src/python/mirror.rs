//! Makes a folder a copy of some files, so that file times tell a build tool what has really changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fs_err::File;
use walkdir::WalkDir;

use crate::error::Result;
use crate::system::files::{remove_file, rename};
use crate::system::process::check_interrupt;

/// Sources, by their path in the copy.
pub type Files = BTreeMap<PathBuf, PathBuf>;

/// Links are followed, and broken ones left out.
pub fn files(folder: &Path) -> Result<Files> {
    let mut files = Files::new();
    for entry in WalkDir::new(folder).follow_links(true) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => {
                files.insert(relative(entry.path(), folder).to_owned(), entry.into_path());
            }
            Err(error) if !error.path().is_some_and(Path::is_symlink) => return Err(error.into()),
            _ => {}
        }
    }
    Ok(files)
}

/// A file with the right bytes keeps its time; any other is written now. It trusts no record of an earlier
/// call, so it mends what a kill left.
pub fn mirror(files: &Files, folder: &Path) -> Result<()> {
    fs_err::create_dir_all(folder)?;
    remove_others(files, folder)?;
    let partial = folder.join(".partial");
    for (path, source) in files {
        check_interrupt()?;
        let copy = folder.join(path);
        if !is_same(source, &copy)? {
            fs_err::create_dir_all(copy.parent().unwrap_or(folder))?;
            // On Windows and macOS, `fs::copy` would keep the old time.
            std::io::copy(File::open(source)?.file_mut(), File::create(&partial)?.file_mut())?;
            copy_mode(&fs_err::metadata(source)?, &partial)?;
            rename(&partial, &copy)?;
        }
    }
    Ok(())
}

fn remove_others(files: &Files, folder: &Path) -> Result<()> {
    for entry in WalkDir::new(folder).min_depth(1).contents_first(true) {
        let entry = entry?;
        if entry.file_type().is_dir() {
            // An empty folder would import as a namespace package.
            if fs_err::read_dir(entry.path())?.next().is_none() {
                fs_err::remove_dir(entry.path())?;
            }
        } else if entry.file_type().is_symlink() || !files.contains_key(relative(entry.path(), folder)) {
            remove_file(entry.path())?;
        }
    }
    Ok(())
}

fn is_same(source: &Path, copy: &Path) -> Result<bool> {
    let wanted = fs_err::metadata(source)?;
    let Ok(present) = copy.metadata() else { return Ok(false) };
    if wanted.len() != present.len() || !has_same_bytes(source, copy)? {
        return Ok(false);
    }
    if wanted.permissions() != present.permissions() {
        copy_mode(&wanted, copy)?;
    }
    Ok(true)
}

/// Windows has only a read-only flag, which would stop the next call from replacing the file.
fn copy_mode(source: &std::fs::Metadata, copy: &Path) -> std::io::Result<()> {
    if cfg!(windows) { Ok(()) } else { fs_err::set_permissions(copy, source.permissions()) }
}

/// For files of one size. A requirement's library may be a gigabyte, so they are read in pieces.
fn has_same_bytes(a: &Path, b: &Path) -> std::io::Result<bool> {
    use std::io::{BufRead, BufReader, Read};
    let mut a = BufReader::with_capacity(1 << 16, File::open(a)?);
    let mut b = File::open(b)?;
    let mut other = Vec::new();
    loop {
        let piece = a.fill_buf()?;
        other.resize(piece.len(), 0);
        b.read_exact(&mut other)?;
        if piece.is_empty() || piece != other {
            return Ok(piece.is_empty());
        }
        a.consume(other.len());
    }
}

fn relative<'a>(path: &'a Path, folder: &Path) -> &'a Path {
    path.strip_prefix(folder).expect("a walk stays in its folder")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;
    use std::time::SystemTime;

    use super::*;

    fn old_tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let tree = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = tree.path().join(path);
            fs_err::create_dir_all(path.parent().unwrap()).unwrap();
            fs_err::write(&path, text).unwrap();
            std::fs::File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        tree
    }

    #[test]
    fn only_changed_files_get_a_new_time() {
        let source = old_tree(&[("same", "1"), ("changed", "2"), ("file/now", "3"), ("folder", "4")]);
        std::os::unix::fs::symlink("nowhere", source.path().join("broken")).unwrap();
        let left = [
            ("same", "1"),
            ("changed", "1"),
            ("file", ""),
            ("folder/a", ""),
            ("gone/a", ""),
            (".partial", ""),
        ];
        let copy = old_tree(&left);
        mirror(&files(source.path()).unwrap(), copy.path()).unwrap();

        let state = files(copy.path()).unwrap().into_iter().map(|(path, file)| {
            let age = if file.metadata().unwrap().mtime() == 0 { "old" } else { "new" };
            format!("{} {} {age}", path.display(), fs_err::read_to_string(file).unwrap())
        });
        assert_eq!(
            state.collect::<Vec<_>>(),
            ["changed 2 new", "file/now 3 new", "folder 4 new", "same 1 old"]
        );
        assert!(!copy.path().join("gone").exists());
    }
}
