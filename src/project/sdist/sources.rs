//! The files that go in the sdist of a project which has no backend to choose them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::project::copy::{CopyRules, Repository};
use crate::system::files::name_of;

/// What git tracks, and what it would not ignore and no build has left. Links are followed.
pub fn source_files(source: &Path, rules: &CopyRules) -> Result<BTreeSet<PathBuf>> {
    let mut walk = ignore::WalkBuilder::new(source);
    // Only the project's own `.gitignore` files count, so that every checkout gives the same.
    walk.standard_filters(false).git_ignore(true).require_git(false).follow_links(true);
    let (own_rules, own_source) = (rules.clone(), source.to_owned());
    walk.filter_entry(move |entry| {
        let path = entry.path();
        let is_ours = own_rules.left_out.iter().any(|ours| ours == path);
        !is_ours && name_of(path) != ".git" && !own_rules.is_stale(path, &own_source)
    });
    let mut files =
        BTreeSet::from_iter(Repository::around(source)?.into_iter().flat_map(Repository::into_tracked));
    for entry in walk.build() {
        files.insert(entry.map_err(|error| Error::input(error.to_string()))?.into_path());
    }
    files.retain(|file| file.starts_with(source) && file.is_file());
    Ok(files)
}
