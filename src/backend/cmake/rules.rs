//! What a configure has left of its folders, globs and install rules.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::regex;

use super::CmakeBuild;
use crate::system::files::normalize;

/// The files and folders that CMake's install rules take.
pub fn installed_paths(cell: &CmakeBuild) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for folder in binary_folders(cell) {
        let rules = std::fs::read_to_string(folder.join("cmake_install.cmake")).unwrap_or_default();
        for rule in regex!(r#"(?s)file\(INSTALL .*? FILES((?:\s+"[^"]*")+)"#).captures_iter(&rules) {
            paths.extend(rule[1].split('"').skip(1).step_by(2).map(|path| normalize(Path::new(path))));
        }
    }
    paths
}

/// The folders in which the `CONFIGURE_DEPENDS` globs start, and whether each looks into the folders under it.
pub fn globbed_folders(cell: &CmakeBuild) -> Vec<(PathBuf, bool)> {
    let script =
        std::fs::read_to_string(cell.tree.build().join("CMakeFiles/VerifyGlobs.cmake")).unwrap_or_default();
    let globs = regex!(r#"(?m)^file\((GLOB\w*) .*"([^"*?\[]*)/([^"]*)"\)"#).captures_iter(&script);
    globs
        .map(|glob| (normalize(glob[2].as_ref()), &glob[1] == "GLOB_RECURSE" || glob[3].contains('/')))
        .collect()
}

/// The tree's folder for each `CMakeLists.txt`.
pub fn binary_folders(cell: &CmakeBuild) -> BTreeSet<PathBuf> {
    let targets = std::fs::read_to_string(cell.tree.build().join("CMakeFiles/TargetDirectories.txt"))
        .unwrap_or_default();
    let folders = targets.lines().filter_map(|target| Some(Path::new(target).parent()?.parent()?.to_owned()));
    folders.filter(|folder| folder.starts_with(&cell.tree.root)).collect()
}
