//! The headers that a compiler could find in an include folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{is_c_family, is_tool_output};

/// Headers, each with its real path if a link leads to it. GCC may report only that path, so a dependency file does
/// not show that the link has been turned elsewhere.
pub type Headers = BTreeMap<String, Option<String>>;

/// The files under `folder` that are named as headers are, or that `also` accepts. Such a folder may hold much else,
/// even the project and its wheels.
pub fn headers_under(folder: &Path, also: impl Fn(&Path) -> bool) -> Headers {
    let is_searched = |path: &Path| !is_tool_output(path) && !path.ends_with("CMakeFiles");
    let walk = WalkDir::new(folder).follow_links(true).into_iter();
    let mut links = Vec::from_iter(folder.ancestors().filter(|it| it.is_symlink()).map(PathBuf::from));
    let mut headers = Headers::new();
    for entry in walk
        .filter_entry(|it| it.depth() == 0 || !it.file_type().is_dir() || is_searched(it.path()))
        .flatten()
    {
        let path = entry.path();
        if entry.file_type().is_dir() {
            links.extend(entry.path_is_symlink().then(|| path.to_owned()));
        } else if path.extension().is_none() || is_c_family(path) || also(path) {
            let is_linked = entry.path_is_symlink() || links.iter().any(|link| path.starts_with(link));
            let real = is_linked.then(|| path.canonicalize().unwrap_or_default().display().to_string());
            headers.insert(path.display().to_string(), real);
        }
    }
    headers
}
