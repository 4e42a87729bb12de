//! What a project's build files name around it. That is copied at once, which saves a second try of the build.

use std::path::{Path, PathBuf};

use regex::regex;

use crate::system::limits::TEXT_FILE;

/// Outside a repository, the copy starts this many folders above the project.
pub const LEVELS: usize = 2;

const BUILD_FILES: [&str; 7] =
    ["setup.py", "setup.cfg", "pyproject.toml", "CMakeLists.txt", "Makefile", "meson.build", "Cargo.toml"];

/// The files and folders that they seem to name, as in `../core` or `parent / "core"`.
pub fn named_by(source: &Path) -> Vec<PathBuf> {
    let pattern = regex!(r#"(?:\.\./|(?:\.\.["']|\.parent|pardir)[ ,/]+["'])(\.?\w[\w.-]*)"#);
    let mut places = Vec::new();
    for file in BUILD_FILES {
        let text = TEXT_FILE.read_lossy(&source.join(file)).unwrap_or_default();
        for found in pattern.captures_iter(&text) {
            places.extend(source.ancestors().skip(1).take(LEVELS).map(|above| above.join(&found[1])));
        }
    }
    places
}
