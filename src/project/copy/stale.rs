//! What earlier builds and other tools have left in a project. A backend would take it for its own, and ship it.

use std::path::{Path, PathBuf};

use regex::regex;

use crate::fingerprint::{is_c_family, is_tool_output};
use crate::system::files::{INDEX_LOCK, children, name_of};

/// What decides which files a copy of the project leaves out.
#[derive(Clone)]
pub struct CopyRules {
    /// whlfactory's own files and folders.
    pub left_out: Vec<PathBuf>,
    /// Whether it is just as its archive has it.
    pub is_sdist: bool,
    /// Whether the recipe's commands may have built or fetched something in it.
    pub is_prepared: bool,
}

impl CopyRules {
    /// Ask it only of what git does not track.
    pub(in crate::project) fn is_stale(&self, path: &Path, source: &Path) -> bool {
        let (name, build) = (name_of(path), source.join("build"));
        let is_setuptools = regex!(r"^(?:lib|temp|bdist)\.(?:linux|macosx|win)").is_match(&name)
            || path.parent() == Some(&build) && regex!(r"^(?:lib|scripts-[\d.]+)$").is_match(&name);
        if is_setuptools || name == "__pycache__" || self.is_sdist {
            return is_setuptools || name == "__pycache__";
        }
        if !path.is_dir() {
            let has_source = || {
                let mut beside = children(&path.with_file_name("")).into_iter();
                beside.any(|other| other.file_stem() == path.file_stem() && is_c_family(&other))
            };
            let is_built = is_module(path)
                || name.ends_with(".o") && has_source()
                || path.starts_with(&build) && regex!(r"\.(?:o|a|so|dylib)$").is_match(&name);
            return name == "CMakeCache.txt" || is_built && !self.is_prepared;
        }
        let holds = |file: &str| path.join(file).exists();
        // One inside a package is part of what that ships, and an unpacked sdist's lists its files.
        let is_in_package =
            || path.ancestors().take_while(|it| *it != source).any(|it| it.join("__init__.py").exists());
        let is_egg_info =
            name.ends_with(".egg-info") && !is_in_package() && !source.join("PKG-INFO").exists();
        let is_build = path == build && !children(path).iter().any(|file| is_written_by_hand(file))
            || holds("CMakeCache.txt") && !holds("CMakeLists.txt");
        regex!(r"^(?:_skbuild|\.eggs|\.tox|\.nox|\.mesonpy-.*|CMakeFiles)$").is_match(&name)
            || is_tool_output(path)
            || holds(INDEX_LOCK)
            || is_egg_info
            || holds("meson-private")
            || is_build && !self.is_prepared
    }
}

/// Whether a file is named as an extension module for one interpreter.
pub fn is_module(path: &Path) -> bool {
    regex!(r"\.(?:cpython-3|cp3|pypy3)[\w-]*\.(?:so|pyd)$").is_match(&name_of(path))
}

/// Some projects keep their build scripts in a folder called `build`.
fn is_written_by_hand(file: &Path) -> bool {
    let is_generated = file.with_file_name("CMakeCache.txt").exists();
    !is_generated && file.is_file() && !regex!(r"\.(?:o|a|so|dylib|d|log)$|^\.").is_match(&name_of(file))
}
