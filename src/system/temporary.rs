//! A private temporary folder for one build.

use std::path::{Path, PathBuf};

use super::files::{real, remove_folder};
use crate::error::Result;

/// A build may put a socket in the folder, and systems allow a socket's path about a hundred bytes.
const LONGEST_PARENT: usize = 40;

/// The variables in which programs look for a temporary folder.
pub const VARIABLES: [&str; 3] = ["TMPDIR", "TMP", "TEMP"];

/// An empty folder that is removed when this is dropped.
pub struct TemporaryFolder {
    path: PathBuf,
}

impl TemporaryFolder {
    /// Makes one in the user's own temporary folder, or in `/tmp` if that has a long path.
    pub fn new() -> Result<Self> {
        let mut parent = std::env::temp_dir();
        if cfg!(unix) && parent.as_os_str().len() > LONGEST_PARENT {
            parent = PathBuf::from("/tmp");
        }
        let mut builder = tempfile::Builder::new();
        builder.prefix("whl-");
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.tempdir_in(parent)?.keep();
        Ok(Self { path: real(&folder)? })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The variables that lead programs to this folder.
    pub fn variables(&self) -> [(&'static str, &Path); 3] {
        VARIABLES.map(|name| (name, self.path()))
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        // The build has its result, and the system cleans up after what cannot be removed now.
        let _ = remove_folder(&self.path);
    }
}
