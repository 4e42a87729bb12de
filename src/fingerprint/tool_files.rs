//! What tools leave among a project's sources, and is no part of it.

use std::path::Path;

use crate::system::files::{self, name_of};

/// Whether a file or folder is what tools leave among the sources.
pub fn is_tool_output(path: &Path) -> bool {
    let name = name_of(path);
    let marks = ["pyvenv.cfg", "CACHEDIR.TAG", "conda-meta", files::TREE_MARKER];
    [".git", "__pycache__", ".coverage"].contains(&&*name)
        || [".whl", ".debug.zip", ".sdk.zip", ".sdk.tar.gz", ".sdk.7z"].iter().any(|end| name.ends_with(end))
        || path.is_dir() && marks.iter().any(|mark| path.join(mark).exists())
}

/// Whether a snapshot of the project in `root` covers `path`.
pub fn is_in_project(root: &Path, path: &Path) -> bool {
    path.starts_with(root) && !path.ancestors().take_while(|above| *above != root).any(is_tool_output)
}

/// Whether it is a tool's output or a CMake build: what holds no sources of the project's.
pub fn is_tool_folder(path: &Path) -> bool {
    is_tool_output(path) || path.join("CMakeCache.txt").exists()
}
