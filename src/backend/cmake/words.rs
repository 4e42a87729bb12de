//! Reads a command line for the paths and scripts in it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::ninja::{Edge, Graph};
use crate::system::files::normalize;

const LARGEST_TEXT: u64 = 1 << 20;
const DEEPEST_RESPONSE_FILE: usize = 16;

/// A command's words, each response file followed by the words in it.
pub fn expanded_words(edge: &Edge, graph: &Graph) -> Vec<String> {
    let mut words = Vec::new();
    let mut opened = BTreeSet::new();
    let mut pending = Vec::from_iter(edge.words().into_iter().rev().map(|word| (word, 0)));
    while let Some((word, depth)) = pending.pop() {
        let file = word.strip_prefix('@').or(word.split_once(",@").map(|(_, file)| file));
        if let Some(file) = file
            && depth < DEEPEST_RESPONSE_FILE
            && opened.insert(file.to_owned())
            && let Some(bytes) = small_file(&graph.folder.join(file))
        {
            let text = String::from_utf8_lossy(&bytes);
            let inner =
                shlex::split(&text).unwrap_or_else(|| text.split_whitespace().map(Into::into).collect());
            pending.extend(inner.into_iter().rev().map(|word| (word, depth + 1)));
        }
        words.push(word);
    }
    words
}

/// The parts of a word that may be a path, as in `@FILE`, `-specs=FILE`, `-TFILE` and `-Wl,--script,FILE,-s`.
pub fn possible_paths(word: &str) -> impl Iterator<Item = &str> {
    let is_mark = |c: char| ",=@".contains(c) || (c == ':' && word.starts_with('/'));
    let tails = word.match_indices(is_mark).map(|(at, _)| &word[at + 1..]);
    let parts = [word].into_iter().chain(tails).chain(word.split(is_mark).skip(1));
    let parts = parts.map(|part| part.strip_prefix("-T").unwrap_or(part).trim_matches(['"', '\\']));
    parts.filter(|part| !part.is_empty() && !part.starts_with('-'))
}

/// The existing files that some words name. They start in `folder`, and may `cd` to another.
pub fn files_in(words: &[String], folder: &Path) -> Vec<PathBuf> {
    let mut folder = folder.to_owned();
    let mut files = Vec::new();
    for (at, word) in words.iter().enumerate() {
        if at > 0 && words[at - 1] == "cd" {
            folder = folder.join(word);
        } else {
            let paths = possible_paths(word).map(|path| normalize(&folder.join(path)));
            files.extend(paths.filter(|path| path.is_file()));
        }
    }
    files
}

/// The text of a file, if it is a script.
#[cfg(unix)]
pub fn script(path: &Path) -> Option<Vec<u8>> {
    let suffixes = ["py", "sh", "bash", "bat", "cmd", "cmake"];
    let is_known = path.extension().is_some_and(|suffix| suffixes.iter().any(|known| suffix == *known));
    small_file(path).filter(|text| is_known || text.starts_with(b"#!"))
}

/// A file's bytes, unless it is too large for a script or a list of options.
pub fn small_file(path: &Path) -> Option<Vec<u8>> {
    let is_small = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_TEXT);
    if is_small { std::fs::read(path).ok() } else { None }
}
