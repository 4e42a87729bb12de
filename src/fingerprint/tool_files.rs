//! What tools leave among a project's sources, and is no part of it.

use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use crate::system::files::{self, children, name_of};
use crate::system::stamp::Stamp;
use crate::system::variables::Variables;

/// Whether a file or folder is what tools leave among the sources.
pub fn is_tool_output(path: &Path) -> bool {
    let name = name_of(path);
    let marks = ["CACHEDIR.TAG", files::TREE_MARKER];
    [".git", "__pycache__", ".coverage"].contains(&&*name)
        || [".whl", ".debug.zip", ".sdk.zip", ".sdk.tar.gz", ".sdk.7z"].iter().any(|end| name.ends_with(end))
        || path.is_dir() && (is_environment(path) || marks.iter().any(|mark| path.join(mark).exists()))
}

/// Whether a folder is a virtual environment or one of conda's.
pub(super) fn is_environment(folder: &Path) -> bool {
    ["pyvenv.cfg", "conda-meta"].iter().any(|mark| folder.join(mark).exists())
}

/// The folders that have been made in `folder` since `time`, and the other files that have been written there.
pub(super) fn written_in(folder: &Path, time: i64) -> Vec<PathBuf> {
    let start = UNIX_EPOCH + Duration::from_nanos(time as u64);
    let mut written = Vec::new();
    for path in children(folder) {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        // Its change time would not tell a new folder from one with a new file.
        let is_new = metadata.created().is_ok_and(|created| created > start);
        if is_new {
            written.push(path);
        } else if metadata.is_dir() {
            written.extend(written_in(&path, time));
        } else if metadata.is_file() && Stamp::of(&path).is_some_and(|stamp| stamp.changed > time) {
            written.push(path);
        }
    }
    written
}

/// The caches that these variables name. Each holds downloads, or results by a key of all their inputs, so what one
/// cell adds to it cannot mislead another. CI services want them inside the project.
pub fn trusted_caches(variables: &Variables) -> Vec<PathBuf> {
    let names = ["CCACHE_DIR", "SCCACHE_DIR", "BUILDCACHE_DIR", "UV_CACHE_DIR", "PIP_CACHE_DIR"];
    let mut caches = Vec::from_iter(names.iter().filter_map(|name| variables.path(name)));
    if let Some(cargo_home) = variables.path("CARGO_HOME") {
        caches.extend(["registry", "git"].map(|name| cargo_home.join(name)));
    }
    caches
}

/// Whether a snapshot of the project in `root` covers `path`.
pub fn is_in_project(root: &Path, path: &Path) -> bool {
    path.starts_with(root) && !path.ancestors().take_while(|above| *above != root).any(is_tool_output)
}

/// Whether it is a tool's output or a CMake build: what holds no sources of the project's.
pub fn is_tool_folder(path: &Path) -> bool {
    is_tool_output(path) || path.join("CMakeCache.txt").exists()
}
