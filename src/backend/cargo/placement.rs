//! Puts the library where the wheel wants it, with the files that maturin would add.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use ignore::gitignore::GitignoreBuilder;
use serde::Serialize;

use crate::backend::CellBuild;
use crate::error::{Error, Result};
use crate::fingerprint::is_tool_output;
use crate::system::files::write_whole;
use crate::system::walk::Walk;

/// Where a crate's results go in the wheel.
#[derive(Debug, Serialize)]
pub struct Placement {
    /// The library's path in the wheel.
    pub library: String,
    /// The program that is built in place of the library, and installed as a script.
    pub program: Option<String>,
    /// The package to make for a module that has no Python beside it.
    pub package: Option<String>,
    pub python_source: PathBuf,
    /// Globs. They are tried after the build, which may write what they match.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

impl Placement {
    /// Returns the library's new place.
    pub(super) fn install(&self, cell: &CellBuild, library: &Path) -> Result<PathBuf> {
        let platlib = cell.installed().join("platlib");
        let copy = |file: &Path, place: &Path| -> Result<()> {
            let place = platlib.join(place);
            if !place.exists() {
                fs_err::create_dir_all(place.parent().unwrap_or(&platlib))?;
                fs_err::copy(file, place)?;
            }
            Ok(())
        };
        let place = match self.program {
            Some(_) => cell.installed().join("scripts").join(library.file_name().unwrap_or_default()),
            None => platlib.join(&self.library),
        };
        copy(library, &place)?;
        if let Some(name) = &self.package {
            let folder = platlib.join(name);
            let stub = cell.source.join(format!("{name}.pyi"));
            write_whole(&folder.join("__init__.py"), include_str!("package.py.in").replace("MODULE", name))?;
            if stub.is_file() {
                copy(&stub, &folder.join("__init__.pyi"))?;
                write_whole(&folder.join("py.typed"), "")?;
            }
        }
        for file in self.included(cell.source)? {
            let in_wheel = file.strip_prefix(&self.python_source).or(file.strip_prefix(cell.source));
            copy(&file, in_wheel.unwrap_or(&file))?;
        }
        Ok(place)
    }

    /// A glob that matches nothing in the project's folder is tried in that of its Python packages.
    fn included(&self, source: &Path) -> Result<Vec<PathBuf>> {
        let mut exclude = GitignoreBuilder::new(source);
        for line in &self.exclude {
            exclude.add_line(None, line).map_err(bad_pattern)?;
        }
        let exclude = exclude.build().map_err(bad_pattern)?;
        let mut files = Vec::new();
        for pattern in &self.include {
            let glob = GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build();
            let matcher = glob.map_err(bad_pattern)?.compile_matcher();
            let found = matching_files(source, &matcher);
            files.extend(if found.is_empty() {
                matching_files(&self.python_source, &matcher)
            } else {
                found
            });
        }
        files.retain(|file| {
            !file.starts_with(source) || !exclude.matched_path_or_any_parents(file, false).is_ignore()
        });
        Ok(files)
    }
}

/// The files under `root` whose paths from there match.
fn matching_files(root: &Path, matcher: &GlobMatcher) -> Vec<PathBuf> {
    let paths = Walk::new(root).follow_links().skipping(is_tool_output).paths();
    let is_match = |file: &PathBuf| file.strip_prefix(root).is_ok_and(|path| matcher.is_match(path));
    paths.filter(is_match).filter(|path| path.is_file()).collect()
}

fn bad_pattern(error: impl ToString) -> Error {
    Error::input(error.to_string()).context("`tool.maturin` has a bad pattern")
}
