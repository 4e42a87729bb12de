//! The folder in which the backend builds one cell. Each cell starts with a new one, at the same path.

use std::path::PathBuf;

use crate::backend::CellBuild;
use crate::error::{Result, first_few};
use crate::fingerprint::now;
use crate::project::Copy;
use crate::system::files::empty_folder;

/// A copy of the project, and a place for all else that the backend writes.
pub struct Workspace {
    pub root: PathBuf,
    pub copy: Copy,
    /// The build's TMPDIR.
    pub temporary: PathBuf,
    /// When the copy was finished.
    #[cfg_attr(windows, expect(dead_code, reason = "only the launcher asks"))]
    pub made: i64,
}

impl Workspace {
    /// Whether a file is outside the copy, and reached from it through a link.
    #[cfg(unix)]
    pub fn is_linked(&self, file: &std::path::Path) -> bool {
        let file = crate::system::files::resolve(file);
        file.is_ok_and(|file| self.copy.linked.iter().any(|original| file.starts_with(original)))
    }

    pub fn create(cell: &CellBuild) -> Result<Self> {
        let root = cell.tree.root.join("work");
        empty_folder(&root)?;
        let temporary = root.join("tmp");
        fs_err::create_dir(&temporary)?;
        let copy = Copy::make(cell.source, &root.join("source"), cell.services.copying)?;
        if !copy.stale_modules.is_empty() && !cell.history.is_later {
            let modules = first_few(copy.stale_modules.iter().map(|module| module.display()));
            cell.log
                .observer
                .note(&format!("left out, as an earlier build's, since git does not track it: {modules}"));
        }
        Ok(Self { root, copy, temporary, made: now() })
    }
}
