//! What a build takes from beyond the project's snapshot, as far as its commands tell. `--resume` watches these.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::backend::CellBuild;
use crate::backend::cmake::libraries_named_in;
use crate::fingerprint::{Inputs, Reading, Reason, headers_under, is_in_project};
use crate::guard::include_folders;
use crate::launcher::Record;
use crate::system::files::real;

/// The paths that one cell's commands have named or read.
pub struct Outside<'a> {
    cell: &'a CellBuild<'a>,
    /// Files that were read, and libraries that may have been looked for.
    files: BTreeSet<PathBuf>,
    /// Any of these may be a file.
    words: BTreeSet<PathBuf>,
    searched: BTreeSet<PathBuf>,
    /// Those of compiles whose headers are not known.
    searched_blindly: BTreeSet<PathBuf>,
    doubt: Option<Reason>,
}

impl<'a> Outside<'a> {
    pub fn new(cell: &'a CellBuild<'a>) -> Self {
        Self {
            cell,
            files: BTreeSet::new(),
            words: BTreeSet::new(),
            searched: BTreeSet::new(),
            searched_blindly: BTreeSet::new(),
            doubt: None,
        }
    }

    pub fn add(&mut self, record: &Record) {
        let place = |path: &str| record.folder.join(path);
        self.files.extend(record.read.iter().cloned());
        self.files.extend(libraries_named_in(&record.words).iter().map(|library| place(library)));
        let parts = record.words.iter().flat_map(|word| word.split([',', '=', '@']));
        self.words.extend(parts.filter(|part| !part.starts_with('-')).map(place));
        let beside = record.sources.iter().filter_map(|source| source.parent().map(PathBuf::from));
        let folders = Vec::from_iter(include_folders(&record.words).map(place).chain(beside));
        if record.read.is_empty() {
            self.searched_blindly.extend(folders.iter().cloned());
        }
        self.searched.extend(folders);
        let is_assembly = |source: &PathBuf| source.extension().is_some_and(|suffix| suffix == "s");
        if record.has_hidden_input || record.sources.iter().any(is_assembly) {
            let name = record.sources.first().and_then(|source| source.file_name()).unwrap_or_default();
            self.doubt =
                Some(Reason::Unwatched(format!("the assembler may read any file for {}", name.display())));
        }
    }

    pub fn into_inputs(self) -> Inputs {
        let CellBuild { tree, source, env, .. } = *self.cell;
        let is_ours = |path: &Path| tree.holds(path) || path.starts_with(env.temporary);
        let outside = |path: PathBuf| {
            // A link in the copy may lead to a library elsewhere.
            let path = if is_ours(&path) { real(&path).ok()? } else { path };
            (!is_ours(&path) && !is_in_project(source, &path)).then_some(path)
        };
        let mut inputs = Inputs::default();
        let named = self.words.into_iter().filter(|word| word.is_file());
        for file in self.files.into_iter().chain(named).filter_map(outside) {
            inputs.add_file(&file, Reading::Never);
        }
        for folder in self.searched.into_iter().filter_map(outside) {
            inputs.add_include_folder(&folder, &headers_under(&folder, |_| false));
        }
        for folder in self.searched_blindly.into_iter().filter_map(outside) {
            for header in headers_under(&folder, |_| false).keys() {
                inputs.add_file(Path::new(header), Reading::Never);
            }
        }
        inputs.doubt = self.doubt;
        inputs
    }
}
