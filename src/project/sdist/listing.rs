//! What an sdist's folder should hold, and the removal of all else.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::system::files;
use crate::system::process::check_interrupt;
use crate::system::stamp::{Stamp, file_digest};

/// The files of an sdist, by their paths from its folder. Those are escaped, since a name need not be UTF-8.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing(BTreeMap<String, Member>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Member {
    Folder,
    /// Its target, escaped.
    Link(String),
    File {
        size: u64,
        mode: u32,
        digest: String,
        /// Of the copy, when it was last seen to have these bytes.
        stamp: Option<Stamp>,
    },
}

impl Listing {
    pub fn of(folder: &Path) -> Result<Self> {
        let mut members = BTreeMap::new();
        for entry in walkdir::WalkDir::new(folder) {
            check_interrupt()?;
            let entry = entry?;
            let path = entry.path();
            let found = fs_err::symlink_metadata(path)?;
            let member = if found.is_dir() {
                Member::Folder
            } else if found.is_symlink() {
                Member::Link(escaped(&fs_err::read_link(path)?))
            } else {
                Member::File {
                    size: found.len(),
                    mode: mode(&found),
                    digest: file_digest(path)?,
                    stamp: None,
                }
            };
            members.insert(key(folder, path), member);
        }
        Ok(Self(members))
    }

    /// Removes what is not as listed, and tells whether all that is listed is still there. It follows no link.
    pub fn remove_wrong(&mut self, folder: &Path) -> Result<bool> {
        let mut right = 0;
        let mut pending = Vec::new();
        if folder.symlink_metadata().is_ok() {
            pending.push(folder.to_owned());
        }
        let mut wrong_folders = Vec::new();
        while let Some(path) = pending.pop() {
            check_interrupt()?;
            let found = fs_err::symlink_metadata(&path)?;
            let is_right =
                self.0.get_mut(&key(folder, &path)).is_some_and(|member| member.confirm(&path, &found));
            right += usize::from(is_right);
            if found.is_dir() {
                open_to_owner(&path, &found)?;
                for child in fs_err::read_dir(&path)? {
                    pending.push(child?.path());
                }
                if !is_right {
                    wrong_folders.push(path);
                }
            } else if !is_right {
                files::remove_file(&path)?;
            }
        }
        for folder in &wrong_folders {
            files::remove_folder(folder)?;
        }
        Ok(right == self.0.len())
    }
}

impl Member {
    /// Whether what is `found` at `path` is this member. A file's stamp is noted, to save reading it the next time.
    fn confirm(&mut self, path: &Path, found: &Metadata) -> bool {
        match self {
            Self::Folder => found.is_dir(),
            Self::Link(target) => std::fs::read_link(path).is_ok_and(|now| escaped(&now) == *target),
            Self::File { size, mode: listed, digest, stamp } => {
                if !found.is_file() || found.len() != *size || mode(found) != *listed {
                    return false;
                }
                let now = Stamp::of(path).filter(Stamp::is_settled);
                let is_untouched = now.is_some() && now == *stamp;
                let is_same = is_untouched || file_digest(path).is_ok_and(|read| read == *digest);
                *stamp = if is_same { now } else { None };
                is_same
            }
        }
    }
}

fn key(folder: &Path, path: &Path) -> String {
    escaped(path.strip_prefix(folder).unwrap_or(path))
}

fn escaped(path: &Path) -> String {
    path.as_os_str().as_encoded_bytes().escape_ascii().to_string()
}

fn mode(found: &Metadata) -> u32 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::mode(found) & 0o7777;
    #[cfg(windows)]
    found.permissions().readonly().into()
}

/// A build may have left a folder that cannot be listed or emptied.
fn open_to_owner(_folder: &Path, _found: &Metadata) -> Result<()> {
    #[cfg(unix)]
    if mode(_found) & 0o700 != 0o700 {
        fs_err::set_permissions(_folder, std::os::unix::fs::PermissionsExt::from_mode(mode(_found) | 0o700))?;
    }
    Ok(())
}
