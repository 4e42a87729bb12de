//! The files that go in the sdist of a project which has no backend to choose them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::project::copy::{CopyRules, Repository};
use crate::system::files::name_of;

/// The files of an sdist.
pub struct SourceFiles {
    pub all: BTreeSet<PathBuf>,
    /// Those that git does not track, if it tracks the project.
    pub untracked: Vec<PathBuf>,
}

/// What git tracks, and what it would not ignore and no build has left. Links are followed.
pub fn source_files(source: &Path, rules: &CopyRules) -> Result<SourceFiles> {
    let repository = Repository::around(source)?;
    let mut walk = ignore::WalkBuilder::new(source);
    // A checkout that merely surrounds the project has no say.
    walk.standard_filters(repository.is_some()).hidden(false).ignore(false).git_ignore(true);
    walk.require_git(repository.is_some()).follow_links(true);
    let (own_rules, own_source) = (rules.clone(), source.to_owned());
    walk.filter_entry(move |entry| {
        let path = entry.path();
        let is_ours = own_rules.left_out.iter().any(|ours| ours == path);
        !is_ours && name_of(path) != ".git" && !own_rules.is_stale(path, &own_source)
    });
    let tracked = repository.map(Repository::into_tracked);
    let mut all = BTreeSet::from_iter(tracked.iter().flatten().cloned());
    for entry in walk.build() {
        match entry {
            Ok(entry) => _ = all.insert(entry.into_path()),
            // A link that leads nowhere.
            Err(error) if error.io_error().is_some_and(|it| it.kind() == std::io::ErrorKind::NotFound) => {}
            Err(error) => {
                let error = Error::input("cannot list the files of the sdist").detail(error.to_string());
                return Err(error.hint("remove that link or file, or have git ignore it"));
            }
        }
    }
    all.retain(|file| file.starts_with(source) && file.is_file());
    let is_untracked = |file: &&PathBuf| tracked.as_ref().is_some_and(|tracked| !tracked.contains(*file));
    Ok(SourceFiles { untracked: all.iter().filter(is_untracked).cloned().collect(), all })
}
