//! A path to the cache that needs no quotes.
//!
//! Makefiles, `.pc` files and `*-config` scripts split a prefix at its spaces, as `LD_PRELOAD` does, and `-Wl,` splits
//! it at commas. So builds reach the cache through a link if the cache's own path has such characters.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::Result;

/// The cache's folder, and the path by which builds know it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Alias {
    pub path: PathBuf,
    cache: PathBuf,
}

impl Alias {
    pub fn cache_dir(&self) -> &Path {
        &self.cache
    }
}

#[cfg(unix)]
impl Alias {
    /// It writes nothing. The path is the same in every run, since installed files hold it.
    pub fn of(cache: &Path) -> Self {
        let bytes = cache.as_os_str().as_encoded_bytes();
        let is_plain = bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-+".contains(byte));
        let mut path = cache.to_owned();
        if !is_plain {
            let user = rustix::process::geteuid().as_raw();
            path = format!("/tmp/whlfactory-{user}-{}", &crate::system::stamp::digest(bytes)[..16]).into();
        }
        Self { path, cache: cache.to_owned() }
    }

    /// Makes the link, if one is needed.
    pub fn create(&self) -> Result<()> {
        use std::os::unix::fs::MetadataExt;

        if self.path == self.cache {
            return Ok(());
        }
        fs_err::create_dir_all(&self.cache)?;
        match crate::system::files::symlink(&self.cache, &self.path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        // Another user could point a link of theirs elsewhere at any time.
        let is_ours = fs_err::symlink_metadata(&self.path)?.uid() == rustix::process::geteuid().as_raw();
        if is_ours && std::fs::read_link(&self.path).is_ok_and(|target| target == self.cache) {
            return Ok(());
        }
        let problem = format!("{} is not this user's link to the cache", self.path.display());
        Err(crate::error::Error::input(problem)
            .hint("remove it, or set WHLFACTORY_CACHE_DIR to a path with only letters, digits and `/._-+`"))
    }
}

/// Windows' tools expect spaces, and a link there takes a privilege.
#[cfg(windows)]
impl Alias {
    pub fn of(cache: &Path) -> Self {
        Self { path: cache.to_owned(), cache: cache.to_owned() }
    }

    pub fn create(&self) -> Result<()> {
        Ok(fs_err::create_dir_all(&self.cache)?)
    }
}
