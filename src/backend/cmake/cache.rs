//! Reads what a configure has left: CMake's options and compilers, and its folders, globs and install rules.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use regex::regex;

use super::CmakeBuild;
use crate::backend::Compiler;
use crate::error::Result;
use crate::system::files::normalize;

const CACHE: &str = "CMakeCache.txt";

/// The entries that `cmake -L` shows, and the flags of this build type.
pub fn options(build: &Path, build_type: &str) -> Result<BTreeMap<String, String>> {
    let cache = read(&build.join(CACHE))?;
    let entries = cache.lines().filter(|line| !line.starts_with(['#', '/'])).filter_map(|line| {
        let (key, value) = line.split_once('=')?;
        key.rsplit_once(':').map(|(name, kind)| (name, kind, value))
    });
    let advanced: HashSet<&str> =
        entries.clone().filter_map(|(name, ..)| name.strip_suffix("-ADVANCED")).collect();
    let flags = ["_FLAGS".to_owned(), format!("_FLAGS_{}", build_type.to_uppercase())];
    let shown = entries.filter(|(name, kind, value)| {
        let is_flags = !value.is_empty() && flags.iter().any(|suffix| name.ends_with(suffix));
        !matches!(*kind, "INTERNAL" | "STATIC") && (is_flags || !advanced.contains(name))
    });
    Ok(shown.map(|(name, _, value)| (name.to_owned(), value.to_owned())).collect())
}

/// The compilers that CMake has chosen, by language.
pub fn compilers(build: &Path) -> Result<BTreeMap<String, Compiler>> {
    let mut compilers = BTreeMap::new();
    for (language, text) in compiler_descriptions(build)? {
        let value = |suffix: &str| {
            let start = format!("set(CMAKE_{language}_COMPILER{suffix} \"");
            let value = text.lines().find_map(|line| line.strip_prefix(&start)?.strip_suffix("\")"));
            value.unwrap_or_default().to_owned()
        };
        let compiler = Compiler { path: value("").into(), id: value("_ID"), version: value("_VERSION") };
        compilers.insert(language, compiler);
    }
    Ok(compilers)
}

/// The folders in which the compilers look for headers by themselves.
pub fn system_folders(cell: &CmakeBuild) -> Result<BTreeSet<PathBuf>> {
    let mut folders = BTreeSet::new();
    for (_, text) in compiler_descriptions(&cell.tree.build())? {
        for list in regex!(r#"_IMPLICIT_INCLUDE_DIRECTORIES "([^"]+)""#).captures_iter(&text) {
            folders.extend(list[1].split(';').map(PathBuf::from));
        }
    }
    if cfg!(windows) {
        folders.extend(cell.env.variables.folders("INCLUDE"));
    }
    Ok(folders)
}

/// What CMake has written down of each language's compiler.
fn compiler_descriptions(build: &Path) -> Result<BTreeMap<String, String>> {
    let mut descriptions = BTreeMap::new();
    for entry in walkdir::WalkDir::new(build.join("CMakeFiles")).min_depth(2).max_depth(2) {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        if let Some(language) =
            name.strip_prefix("CMake").and_then(|rest| rest.strip_suffix("Compiler.cmake"))
        {
            descriptions.insert(language.to_owned(), read(entry.path())?);
        }
    }
    Ok(descriptions)
}

/// The files and folders that CMake's install rules take.
pub fn installed_paths(cell: &CmakeBuild) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for folder in binary_folders(cell) {
        let rules = std::fs::read_to_string(folder.join("cmake_install.cmake")).unwrap_or_default();
        for rule in regex!(r#"(?s)file\(INSTALL .*? FILES((?:\s+"[^"]*")+)"#).captures_iter(&rules) {
            paths.extend(quoted_paths(&rule[1]));
        }
    }
    paths
}

/// The paths in a list of quoted arguments.
pub fn quoted_paths(arguments: &str) -> impl Iterator<Item = PathBuf> {
    arguments.split('"').skip(1).step_by(2).map(|path| normalize(Path::new(path)))
}

/// The folders in which the `CONFIGURE_DEPENDS` globs start, and whether each looks into the folders under it.
pub fn globbed_folders(cell: &CmakeBuild) -> Vec<(PathBuf, bool)> {
    let script =
        std::fs::read_to_string(cell.tree.build().join("CMakeFiles/VerifyGlobs.cmake")).unwrap_or_default();
    let mut folders = Vec::new();
    for glob in regex!(r#"(?m)^file\((GLOB\w*) .*"([^"*?\[]*)/([^"]*)"\)"#).captures_iter(&script) {
        let (_, [command, folder, pattern]) = glob.extract();
        folders.push((normalize(Path::new(folder)), command == "GLOB_RECURSE" || pattern.contains('/')));
    }
    folders
}

/// The tree's folder for each `CMakeLists.txt`.
pub fn binary_folders(cell: &CmakeBuild) -> BTreeSet<PathBuf> {
    let list = cell.tree.build().join("CMakeFiles/TargetDirectories.txt");
    let targets = std::fs::read_to_string(list).unwrap_or_default();
    let folders = targets.lines().filter_map(|target| Some(Path::new(target).parent()?.parent()?.to_owned()));
    folders.filter(|folder| folder.starts_with(&cell.tree.root)).collect()
}

fn read(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs_err::read(path)?).into_owned())
}
