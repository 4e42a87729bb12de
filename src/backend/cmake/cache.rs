//! Reads what CMake settled on.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use regex::regex;

use super::CmakeBuild;
use crate::backend::Compiler;
use crate::error::Result;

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
        folders.extend(cell.variables.folders("INCLUDE"));
    }
    Ok(folders)
}

/// What CMake has written down of each language's compiler.
fn compiler_descriptions(build: &Path) -> Result<BTreeMap<String, String>> {
    let mut descriptions = BTreeMap::new();
    for entry in walkdir::WalkDir::new(build.join("CMakeFiles")).min_depth(2).max_depth(2) {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        if let Some(language) = name.strip_prefix("CMake").and_then(|it| it.strip_suffix("Compiler.cmake")) {
            descriptions.insert(language.to_owned(), read(entry.path())?);
        }
    }
    Ok(descriptions)
}

fn read(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs_err::read(path)?).into_owned())
}
