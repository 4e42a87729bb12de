//! The headers that a compiler could find in an include folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::is_tool_output;
use crate::system::suffix::is_c_family;

/// Headers, each with its real path if a link leads to it. GCC may report only that path, so a dependency file does
/// not show that the link has been turned elsewhere.
pub type Headers = BTreeMap<String, Option<String>>;

/// The files under `folder` that are named as headers are, or that `also` accepts. Such a folder may hold much else,
/// even the project and its wheels.
pub fn headers_under(folder: &Path, also: impl Fn(&Path) -> bool) -> Headers {
    let is_searched = |entry: &DirEntry| {
        let is_inner_folder = entry.depth() > 0 && entry.file_type().is_dir();
        !(is_inner_folder && (is_tool_output(entry.path()) || entry.path().ends_with("CMakeFiles")))
    };
    let mut links = Vec::from_iter(folder.ancestors().filter(|above| above.is_symlink()).map(PathBuf::from));
    let mut headers = Headers::new();
    for entry in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_searched).flatten() {
        let path = entry.path();
        if entry.file_type().is_dir() {
            if entry.path_is_symlink() {
                links.push(path.to_owned());
            }
        } else if path.extension().is_none() || is_c_family(path) || also(path) {
            let is_linked = entry.path_is_symlink() || links.iter().any(|link| path.starts_with(link));
            let real = is_linked.then(|| path.canonicalize().unwrap_or_default().display().to_string());
            headers.insert(path.display().to_string(), real);
        }
    }
    headers
}
