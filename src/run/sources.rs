//! The digest of a project's sources that a wheel carries, by which `verify` tells that two were built from the same.
//!
//! Unlike a snapshot's digest, it must be equal on every machine, and whatever reports and logs lie in the folder. So
//! it counts only code and packages, by their paths in the project, with any line ending.

use std::collections::BTreeMap;
use std::path::Path;

use regex::regex;
use sha2::{Digest, Sha256};

use crate::audit::paths::blank_comments;
use crate::error::Result;
use crate::fingerprint::{Snapshot, key};
use crate::project::Project;
use crate::project::sdist::{is_leftover, tracked_files};
use crate::system::files::slashed;
use crate::system::limits::file_size;
use crate::system::process::check_interrupt;
use crate::system::stamp::file_digest;
use crate::system::suffix::is_c_family;

/// A larger file is taken for data, which counts byte for byte.
const LONGEST_TEXT: u64 = 64 << 20;

/// `None` if the sources cannot be told from what the project's commands write among them, which may differ by machine.
pub fn digest(project: &Project, snapshot: &Snapshot) -> Result<Option<String>> {
    let root = &project.source;
    let tracked = tracked_files(root).unwrap_or_default();
    if tracked.is_none() && project.prepares() {
        return Ok(None);
    }
    let mut digests = BTreeMap::new();
    for (file, _) in snapshot.files() {
        check_interrupt()?;
        let Ok(inside) = file.strip_prefix(root) else { continue };
        let is_users = || match &tracked {
            Some(tracked) => tracked.contains(file),
            None => !file.ancestors().take_while(|above| above != root).any(is_leftover),
        };
        if is_source(root, inside, snapshot)
            && is_users()
            && let Ok(digest) = digest_of_lines(file)
        {
            digests.insert(slashed(inside), digest);
        }
    }
    Ok(Some(key(&digests)))
}

/// Whether a file is code, a build script or a package's data.
fn is_source(root: &Path, inside: &Path, snapshot: &Snapshot) -> bool {
    let path = slashed(inside);
    let unshipped =
        regex!(r"^(?:build|tests?|docs?|examples?|benchmarks?|benches)/|(?:^|/)\.|\.(?:pyc|so|pyd)$");
    let code = regex!(
        r"(?ix) \.(?:py|pyi|pyx|pxd|pxi|rs|go|zig|f|f\d\d|s|asm|i|in|cl|ptx|proto|cmake|toml|cfg|mk|ac|am)$
              | (?:^|/)(?:CMakeLists\.txt|meson\.build|meson\.options|meson_options\.txt|Makefile)$"
    );
    let mut folders = inside.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
    !unshipped.is_match(&path)
        && (is_c_family(inside)
            || code.is_match(&path)
            || folders.any(|folder| snapshot.file(&root.join(folder).join("__init__.py")).is_some()))
}

/// Line endings, which git changes for Windows, do not count. Nor do blank lines and C's comments.
fn digest_of_lines(file: &Path) -> Result<String> {
    if file_size(file)? > LONGEST_TEXT {
        return Ok(file_digest(file)?);
    }
    let mut text = fs_err::read(file)?;
    if is_c_family(file) {
        blank_comments(&mut text);
    }
    let mut hasher = Sha256::new();
    for line in text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty())
    {
        hasher.update(line);
        hasher.update(b"\n");
    }
    Ok(hex::encode(hasher.finalize()))
}
