//! What a configure has left of its folders and install rules.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::CmakeBuild;
use crate::system::files::normalize;

/// The files and folders that CMake's install rules take.
pub fn installed_paths(cell: &CmakeBuild) -> Vec<PathBuf> {
    static RULE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)file\(INSTALL .*? FILES((?:\s+"[^"]*")+)"#).expect("a valid pattern")
    });
    let mut paths = Vec::new();
    for folder in binary_folders(cell) {
        let rules = std::fs::read_to_string(folder.join("cmake_install.cmake")).unwrap_or_default();
        for rule in RULE.captures_iter(&rules) {
            paths.extend(rule[1].split('"').skip(1).step_by(2).map(|path| normalize(Path::new(path))));
        }
    }
    paths
}

/// The tree's folder for each `CMakeLists.txt`.
pub fn binary_folders(cell: &CmakeBuild) -> BTreeSet<PathBuf> {
    let targets = std::fs::read_to_string(cell.tree.build().join("CMakeFiles/TargetDirectories.txt"))
        .unwrap_or_default();
    let folders = targets.lines().filter_map(|target| Some(Path::new(target).parent()?.parent()?.to_owned()));
    folders.filter(|folder| folder.starts_with(&cell.tree.root)).collect()
}
