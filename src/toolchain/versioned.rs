//! Finds files and folders that have a version in their name.

use std::path::{Path, PathBuf};

/// The paths below `base` that exist and fit the patterns, in the patterns' order.
///
/// A part of a pattern may end in `*`. Its matches come highest version first.
pub fn expand(base: &Path, patterns: &[impl AsRef<str>]) -> Vec<PathBuf> {
    let paths = patterns.iter().flat_map(|pattern| expand_one(base, pattern.as_ref()));
    paths.filter(|path| path.exists()).collect()
}

fn expand_one(base: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![base.to_owned()];
    for part in pattern.split('/') {
        paths = match part.strip_suffix('*') {
            Some(start) => paths.iter().flat_map(|folder| starting_with(folder, start)).collect(),
            None => paths.iter().map(|folder| folder.join(part)).collect(),
        };
    }
    paths
}

fn starting_with(folder: &Path, start: &str) -> Vec<PathBuf> {
    let entries = fs_err::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<String> = names.filter(|name| name.starts_with(start)).collect();
    names.sort_by_cached_key(|name| (numbers(name), name.clone()));
    names.iter().rev().map(|name| folder.join(name)).collect()
}

/// The numbers in a text, in order.
pub fn numbers(text: &str) -> Vec<u32> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}
