//! Lists all that is in a folder, at any depth.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// A walk that passes over what it cannot read. Code that must hear of such errors uses `WalkDir` itself.
///
/// It gives the folder itself first, and each folder before its contents.
pub struct Walk<'a> {
    walk: WalkDir,
    is_skipped: Box<dyn Fn(&Path) -> bool + 'a>,
}

impl<'a> Walk<'a> {
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Self { walk: WalkDir::new(folder), is_skipped: Box::new(|_| false) }
    }

    /// Takes each link for what it leads to.
    pub fn follow_links(self) -> Self {
        Self { walk: self.walk.follow_links(true), ..self }
    }

    /// Takes each folder's contents in order of name.
    pub fn sorted(self) -> Self {
        Self { walk: self.walk.sort_by_file_name(), ..self }
    }

    /// The folder's own children are at depth 1.
    pub fn max_depth(self, depth: usize) -> Self {
        Self { walk: self.walk.max_depth(depth), ..self }
    }

    /// Leaves out these paths, with all that is in them. The folder that the walk starts in is never left out.
    pub fn skipping(self, is_skipped: impl Fn(&Path) -> bool + 'a) -> Self {
        Self { is_skipped: Box::new(is_skipped), ..self }
    }

    /// Files, folders and links alike.
    pub fn paths(self) -> impl Iterator<Item = PathBuf> + 'a {
        self.entries().map(DirEntry::into_path)
    }

    /// Regular files. A link counts only with `follow_links`.
    pub fn files(self) -> impl Iterator<Item = PathBuf> + 'a {
        self.entries().filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path)
    }

    pub fn folders(self) -> impl Iterator<Item = PathBuf> + 'a {
        self.entries().filter(|entry| entry.file_type().is_dir()).map(DirEntry::into_path)
    }

    /// Files, links and all else that is not a folder.
    pub fn non_folders(self) -> impl Iterator<Item = PathBuf> + 'a {
        self.entries().filter(|entry| !entry.file_type().is_dir()).map(DirEntry::into_path)
    }

    fn entries(self) -> impl Iterator<Item = DirEntry> + 'a {
        let Self { walk, is_skipped } = self;
        walk.into_iter().filter_entry(move |entry| entry.depth() == 0 || !is_skipped(entry.path())).flatten()
    }
}
