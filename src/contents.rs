//! What goes into a wheel: a map from path in the wheel to source and mode. Staging makes it, packing reads it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// Stands for `NAME-VERSION.data` at the start of a path, as in `${data}/scripts/tool`.
pub const DATA: &str = "${data}";
/// What the wheel format allows directly in that folder.
pub const DATA_FOLDERS: [&str; 5] = ["data", "headers", "platlib", "purelib", "scripts"];
/// Stands for `NAME-VERSION.dist-info` at the start of a path.
pub const DIST_INFO: &str = "${dist-info}";

/// Where a file's bytes come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    File(PathBuf),
    Bytes(Vec<u8>),
}

/// One file of a wheel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub source: Source,
    pub executable: bool,
    /// Who put it there, for messages: `a Python package`, `stage rule 2`.
    pub origin: String,
}

impl Entry {
    pub fn file(path: &Path, origin: &str) -> Result<Self> {
        let executable = crate::system::files::is_executable(&fs_err::metadata(path)?);
        Ok(Self { source: Source::File(path.to_owned()), executable, origin: origin.to_owned() })
    }

    pub fn bytes(bytes: impl Into<Vec<u8>>, origin: &str) -> Self {
        Self { source: Source::Bytes(bytes.into()), executable: false, origin: origin.to_owned() }
    }

    pub fn path(&self) -> Option<&Path> {
        match &self.source {
            Source::File(path) => Some(path),
            Source::Bytes(_) => None,
        }
    }

    fn describe(&self) -> String {
        match self.path() {
            Some(path) => format!("{} ({})", path.display(), self.origin),
            None => self.origin.clone(),
        }
    }
}

/// The files of a wheel, by path. Every path is relative, stays inside the wheel, and can be unpacked beside the others.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    entries: BTreeMap<String, Entry>,
    /// The paths by their lower-case form.
    folded: BTreeMap<String, String>,
}

impl Contents {
    /// Adds a file at a path that must be free. The very same source again is no collision.
    pub fn insert(&mut self, path: &str, entry: Entry) -> Result<()> {
        check_path(path).map_err(|error| error.detail(format!("from {}", entry.describe())))?;
        if self.entries.get(path).is_some_and(|known| known.source == entry.source) {
            return Ok(());
        }
        if let Some(taken) = self.conflicting_path(path) {
            let problem = if taken == path {
                format!("two sources for {path} in the wheel")
            } else if taken.len() == path.len() {
                format!("{taken} and {path} differ only in case")
            } else {
                format!("{taken} and {path} need one name as both a file and a folder")
            };
            return Err(Error::step(problem)
                .detail(self.entries[taken].describe())
                .detail(entry.describe())
                .hint("give one of them another place, or leave it out with `wheel.exclude`"));
        }
        self.folded.insert(path.to_lowercase(), path.to_owned());
        self.entries.insert(path.to_owned(), entry);
        Ok(())
    }

    /// Adds a file in place of whatever has exactly that path.
    pub fn replace(&mut self, path: &str, entry: Entry) -> Result<()> {
        self.remove(path);
        self.insert(path, entry)
    }

    pub fn remove(&mut self, path: &str) -> Option<Entry> {
        let entry = self.entries.remove(path)?;
        self.folded.remove(&path.to_lowercase());
        Some(entry)
    }

    pub fn get(&self, path: &str) -> Option<&Entry> {
        self.entries.get(path)
    }

    /// In the order of their paths.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.entries.iter().map(|(path, entry)| (path.as_str(), entry))
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// A path that could not be unpacked beside `path`.
    fn conflicting_path(&self, path: &str) -> Option<&str> {
        let folded = path.to_lowercase();
        let same_or_parent = std::iter::once(folded.as_str())
            .chain(folded.match_indices('/').map(|(end, _)| &folded[..end]))
            .find_map(|name| self.folded.get(name));
        let folder = format!("{folded}/");
        let child = self.folded.range(folder.clone()..).next().filter(|(key, _)| key.starts_with(&folder));
        same_or_parent.or(child.map(|(_, child)| child)).map(String::as_str)
    }
}

/// Refuses a path that would leave the folder it is unpacked in, or that PyPI refuses.
pub fn check_path(path: &str) -> Result<()> {
    let has_drive = path.as_bytes().get(1) == Some(&b':');
    if has_drive || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err(Error::step(format!("{path:?} is not a place inside the wheel"))
            .hint("write a relative path with forward slashes and no `..`"));
    }
    if path.contains(|c: char| c.is_control() || c == '\\') {
        return Err(Error::step(format!("{path:?} has a backslash or a control character"))
            .hint("rename the file, or leave it out with `wheel.exclude`"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(first: &str, second: &str) -> String {
        let mut contents = Contents::default();
        contents.insert(first, Entry::bytes("1", "rule one")).unwrap();
        contents.insert(second, Entry::bytes("2", "rule two")).unwrap_err().to_string()
    }

    #[test]
    fn collisions_name_both_sources() {
        for (first, second, problem) in [
            ("a/b", "a/b", "two sources for a/b"),
            ("a/B", "a/b", "differ only in case"),
            ("a", "a/b", "both a file and a folder"),
            ("a/b", "a", "both a file and a folder"),
            ("a", "A/b", "both a file and a folder"),
            ("A/b", "a", "both a file and a folder"),
            ("a/b", "A", "both a file and a folder"),
        ] {
            let message = refusal(first, second);
            assert!([problem, "rule one", "rule two"].iter().all(|part| message.contains(part)), "{message}");
        }
    }

    #[test]
    fn paths_stay_inside_the_wheel() {
        for path in ["../a", "/a", "a//b", "a/./b", "a/..", "C:/a", "a\\b", "a\nb", ""] {
            assert!(check_path(path).is_err(), "{path:?}");
        }
        assert!(check_path("é a/..b/c.d").is_ok());
    }
}
