//! Stand-ins for what a copy lacks. They tell afterwards whether the build has looked for it.
//!
//! A stand-in is a link that leads nowhere, so nothing can be written through it. Linux sets a link's access time when
//! any program follows or reads it, and a folder's when a program lists it. That takes no privilege. Other systems, and
//! disks mounted with `noatime`, do not, so `can_watch` tries it first.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::system::files::{remove_folder, symlink};

const NOWHERE: &str = "whlfactory-stand-in";
/// ext4 allows a file 65,000 names.
const MOST_NAMES: usize = 30_000;

/// The stand-ins for one file or folder of the user's.
#[derive(Default)]
pub struct StandIns {
    /// Each link, and the folder that they are in if listing it counts too.
    watched: Vec<(PathBuf, Option<Times>)>,
    /// How many names the links have together.
    names: usize,
}

/// Any use of a stand-in changes one of these.
#[derive(PartialEq)]
struct Times {
    accessed: i64,
    /// This shows that a link was moved or removed.
    changed: Option<(i64, i64)>,
}

impl StandIns {
    /// Many stand-ins are names of one link, since a name costs far less than a file.
    pub fn add(&mut self, place: &Path) -> Result<()> {
        let has_room = !self.names.is_multiple_of(MOST_NAMES);
        self.names += 1;
        if has_room
            && let Some((link, _)) = self.watched.last()
            && std::fs::hard_link(link, place).is_ok()
        {
            return Ok(());
        }
        symlink(Path::new(NOWHERE), place)?;
        self.watched.push((place.to_owned(), None));
        Ok(())
    }

    /// A program such as `find` lists a folder, and passes over its links without following them.
    pub fn add_listing(&mut self, folder: &Path) {
        self.watched.push((folder.to_owned(), None));
    }

    /// Call when the copy is finished.
    pub fn start_watching(&mut self) -> Result<()> {
        for (path, times) in &mut self.watched {
            forget_access(path)?;
            *times = Times::of(path);
        }
        Ok(())
    }

    pub fn were_used(&self) -> bool {
        self.watched.iter().any(|(path, times)| Times::of(path) != *times)
    }
}

/// Whether stand-ins work in this folder.
pub fn can_watch(folder: &Path) -> Result<bool> {
    let trial = folder.join(NOWHERE);
    fs_err::create_dir(&trial)?;
    let notices_both = || -> Result<bool> {
        let mut link = StandIns::default();
        link.add(&trial.join("link"))?;
        link.start_watching()?;
        let mut listing = StandIns::default();
        listing.add_listing(&trial);
        listing.start_watching()?;

        let _ = trial.join("link/file").exists();
        let _ = fs_err::read_dir(&trial)?.count();
        Ok(link.were_used() && listing.were_used())
    };
    let works = cfg!(target_os = "linux") && notices_both().unwrap_or(false);
    remove_folder(&trial)?;
    Ok(works)
}

#[cfg(unix)]
impl Times {
    fn of(path: &Path) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        let metadata = path.symlink_metadata().ok()?;
        // A build may add a file to a folder without needing what else is there.
        let changed = if metadata.is_dir() { None } else { Some((metadata.ctime(), metadata.ctime_nsec())) };
        Some(Self { accessed: metadata.atime(), changed })
    }
}

#[cfg(windows)]
impl Times {
    fn of(_: &Path) -> Option<Self> {
        None
    }
}

/// Under `relatime`, the usual mount option, only an old access time is sure to be renewed.
#[cfg(unix)]
fn forget_access(path: &Path) -> std::io::Result<()> {
    use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT, utimensat};
    let times = Timestamps {
        last_access: Timespec { tv_sec: 1, tv_nsec: 0 },
        last_modification: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
    };
    Ok(utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

#[cfg(windows)]
fn forget_access(_: &Path) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}
