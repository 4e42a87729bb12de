//! What earlier builds and other tools have left in a project. A backend would take it for its own, and ship it.

use std::path::Path;

use regex::regex;

use crate::fingerprint::{is_c_family, is_tool_output};
use crate::system::files::{children, name_of};

/// Ask it only of what git does not track. All that an sdist holds is meant to be there.
pub fn is_stale(path: &Path, source: &Path, is_sdist: bool) -> bool {
    let (name, parent) = (name_of(path), path.parent().unwrap_or(path));
    let is_setuptools = name_of(parent) == "build"
        && parent.parent() == Some(source)
        && regex!(r"^(?:lib|(?:lib|temp|bdist|src)\..+|scripts-[\d.]+)$").is_match(&name);
    if is_setuptools || name == "__pycache__" {
        return true;
    }
    if is_sdist {
        return false;
    }
    if path.is_dir() {
        let is_named =
            regex!(r"^(?:_skbuild|\.eggs|\.tox|\.nox|\.mesonpy-.*|.*\.egg-info|CMakeFiles)$").is_match(&name);
        return is_named
            || is_tool_output(path) && !name.ends_with(".whl")
            || path.join("meson-private").is_dir();
    }
    let has_source =
        || children(parent).iter().any(|it| it.file_stem() == path.file_stem() && is_c_family(it));
    name == "CMakeCache.txt"
        || regex!(r"\.(?:cpython-3|cp3|pypy3|abi3)[\w-]*\.(?:so|pyd)$").is_match(&name)
        || name.ends_with(".o") && has_source()
}
