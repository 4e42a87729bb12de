//! The ways in which an sdist is not the project's folder, and how to undo each in an unpacked copy.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::sources::is_leftover;
use crate::error::Result;
use crate::system::files::{name_of, remove_file, set_modified};
use crate::system::process::{Process, check_interrupt};
use crate::system::stamp::file_digest;

/// How many bytes of the lacking files are put back, the smallest first. A project's folder may hold whole data sets.
const MOST_PUT_BACK: u64 = 1 << 30;

/// Each path starts at the project's folder.
#[derive(Debug, PartialEq)]
pub enum Difference {
    Lacks(PathBuf),
    /// The sdist has the file without its uncommitted changes, as Meson's do.
    Uncommitted(PathBuf),
    /// The file has a time of its own in the project. In the sdist all times are equal, so make takes it for current.
    Time(PathBuf, SystemTime),
}

impl Difference {
    /// `unpacked` holds the sdist of the project in `source`. The times come last, from the oldest on, so that undoing
    /// the first few differences leaves some files older than the rest, as they are in the project.
    pub fn all(source: &Path, unpacked: &Path, own_paths: &[PathBuf]) -> Result<Vec<Self>> {
        let packed = files_under(unpacked, |_| true)?;
        // A backend may move the project's files to a subfolder, as maturin does for a workspace.
        let new = Vec::from_iter(packed.iter().filter(|file| !source.join(file).exists()));
        let is_source = |path: &Path| {
            !name_of(path).starts_with(".git")
                && !own_paths.iter().any(|own| own == path)
                && !is_leftover(path)
        };
        let uncommitted = uncommitted_files(source);
        let mut differences = Vec::new();
        let mut times = Vec::new();
        let mut files = Vec::from_iter(files_under(source, is_source)?);
        let size_of = |file: &PathBuf| source.join(file).metadata().map_or(0, |metadata| metadata.len());
        files.sort_by_cached_key(size_of);
        let mut lacking_bytes = 0;
        for file in files {
            let original = source.join(&file);
            if !packed.contains(&file) {
                let is_moved = new.iter().any(|other| other.ends_with(&file));
                if is_moved || std::fs::File::open(&original).is_err() {
                    continue;
                }
                lacking_bytes += size_of(&file);
                if lacking_bytes > MOST_PUT_BACK {
                    continue;
                }
                differences.push(Self::Lacks(file.clone()));
            } else if uncommitted.contains(&file)
                && file_digest(&original)? != file_digest(&unpacked.join(&file))?
            {
                differences.push(Self::Uncommitted(file.clone()));
            }
            times.push((fs_err::metadata(&original)?.modified()?, file));
        }
        times.sort();
        differences.extend(times.into_iter().map(|(time, file)| Self::Time(file, time)));
        Ok(differences)
    }

    /// Makes the `unpacked` sdist like the project in these respects.
    pub fn undo(differences: &[Self], source: &Path, unpacked: &Path) -> Result<()> {
        if differences.is_empty() {
            return Ok(());
        }
        for difference in differences {
            check_interrupt()?;
            if let Self::Lacks(file) | Self::Uncommitted(file) = difference {
                let copy = unpacked.join(file);
                fs_err::create_dir_all(copy.parent().unwrap_or(unpacked))?;
                remove_file(&copy)?;
                fs_err::copy(source.join(file), copy)?;
            }
        }
        // Only a read-only file on Windows refuses a time, and no build writes such a file.
        let now = SystemTime::now();
        for file in files_under(unpacked, |_| true)? {
            let _ = set_modified(&unpacked.join(file), now);
        }
        for difference in differences {
            if let Self::Time(file, time) = difference {
                let _ = set_modified(&unpacked.join(file), *time);
            }
        }
        Ok(())
    }
}

/// Their paths start at `folder`. What cannot be read is no source of a build.
fn files_under(folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> Result<BTreeSet<PathBuf>> {
    let walk = WalkDir::new(folder).follow_links(true).min_depth(1).into_iter();
    let mut files = BTreeSet::new();
    for entry in walk.filter_entry(|entry| is_wanted(entry.path())).flatten() {
        check_interrupt()?;
        if entry.file_type().is_file() {
            files.insert(entry.path().strip_prefix(folder).expect("a walk stays in its folder").to_owned());
        }
    }
    Ok(files)
}

/// Outside git there are none.
fn uncommitted_files(source: &Path) -> BTreeSet<PathBuf> {
    let git =
        Process::new("git").args(["--no-optional-locks", "diff", "--name-only", "--relative", "-z", "HEAD"]);
    let listed = git.current_dir(source).output().unwrap_or_default();
    listed.split_terminator('\0').map(PathBuf::from).collect()
}
