//! Source distributions. A run builds from a copy in the cache, which holds exactly the archive's files at its start.

mod archive;
mod difference;
mod listing;
mod pack;
mod sources;

use std::path::{Path, PathBuf};

pub use self::archive::{members, unpack};
pub use self::difference::Difference;
use self::listing::Listing;
pub use self::pack::pack;
pub use self::sources::{is_leftover, source_files, tracked_files};
use crate::error::Result;
use crate::system::files;
use crate::system::stamp::file_digest;

pub fn is_sdist(path: &Path) -> bool {
    path.is_file() && [".tar.gz", ".tgz"].iter().any(|suffix| path.to_string_lossy().ends_with(suffix))
}

/// An unpacked sdist. Builds write to it, so no other run may use it while this value lives.
pub struct Unpacked {
    /// A folder of its own, which holds `source` and may hold build trees.
    pub home: PathBuf,
    pub source: PathBuf,
    _lock: std::fs::File,
}

impl Unpacked {
    /// Makes or repairs the copy under `store`. Files that are right are not touched.
    pub fn open(sdist: &Path, store: &Path, on_wait: impl FnOnce()) -> Result<Self> {
        let home = store.join(&file_digest(sdist)?[..16]);
        fs_err::create_dir_all(&home)?;
        let lock = files::lock(&home.join("lock"), on_wait)?;
        let source = home.join("source");
        let scratch = home.join("unpacking");
        let saved = home.join("listing.json");
        let known: Option<Listing> = files::load(&saved);
        let mut listing = known.clone().unwrap_or_default();
        if known.is_none() || !listing.remove_wrong(&source)? {
            files::empty_folder(&scratch)?;
            let repaired = repair(sdist, &source, &scratch);
            files::remove_folder(&scratch)?;
            listing = repaired?;
        }
        if known.as_ref() != Some(&listing) {
            files::save(&saved, &listing)?;
        }
        Ok(Self { home, source, _lock: lock })
    }
}

/// Unpacks the archive in `scratch`, and takes from there what `source` lacks or has wrong.
fn repair(sdist: &Path, source: &Path, scratch: &Path) -> Result<Listing> {
    let fresh = archive::unpack(sdist, &files::real(scratch)?).map_err(|mut error| {
        error.hint.get_or_insert_with(|| "get the sdist again, from its makers".to_owned());
        error.context(format!("cannot unpack {}", sdist.display())).into_input()
    })?;
    let mut listing = Listing::of(&fresh)?;
    listing.remove_wrong(source)?;
    move_missing(&fresh, source)?;
    // This notes the new files' stamps, so that the next run need not read them.
    listing.remove_wrong(source)?;
    Ok(listing)
}

fn move_missing(from: &Path, to: &Path) -> Result<()> {
    let Ok(found) = to.symlink_metadata() else { return files::rename(from, to) };
    if found.is_dir() {
        for child in fs_err::read_dir(from)? {
            let name = child?.file_name();
            move_missing(&from.join(&name), &to.join(&name))?;
        }
    }
    Ok(())
}

#[cfg(all(test, unix))]
mod tests;
