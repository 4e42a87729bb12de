//! Chooses among the files in a project's folders, as an sdist does.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use regex::{Captures, regex};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::system::files::slashed;
use crate::system::limits::{TEXT_FILE, check_glob};
use crate::system::process::check_interrupt;

/// What git and Python's tools write into a project.
const TOOL_FILES: [&str; 8] =
    [".git", ".tox/", ".nox/", "*.egg-info/", "__pycache__/", "__pypackages__/", "*.py[co]", "*.dist-info/"];

/// scikit-build-core's `sdist` settings, which also choose the files of a package.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct FileFilter {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub inclusion_mode: Inclusion,
}

/// Which files are taken besides those that `include` names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Inclusion {
    #[default]
    #[serde(alias = "classic")]
    Default,
    /// `.gitignore` is not read.
    Manual,
    /// Only what `include` names.
    Explicit,
}

/// Patterns as `.gitignore` has them, for relative paths.
pub struct Patterns(Gitignore);

impl Patterns {
    pub fn new(lines: &[impl AsRef<str>]) -> Result<Self> {
        let invalid = |error: ignore::Error| {
            Error::input(error.to_string()).hint("write the pattern as .gitignore would have it")
        };
        let mut builder = GitignoreBuilder::new(".");
        for line in lines {
            check_glob(line.as_ref())?;
            builder.add_line(None, line.as_ref()).map_err(invalid)?;
        }
        builder.build().map(Self).map_err(invalid)
    }

    /// A file that cannot be read is an error, since what it hides would ship.
    fn of_folder(folder: &Path) -> Result<Self> {
        let mut builder = GitignoreBuilder::new(".");
        for name in [".git/info/exclude", ".gitignore"] {
            for line in TEXT_FILE.read_lossy(&folder.join(name))?.lines() {
                // A line that git would not understand matches nothing.
                _ = builder.add_line(None, &with_plain_braces(line));
            }
        }
        let unusable =
            |error| Error::input(format!("the .gitignore in {} cannot be used: {error}", folder.display()));
        builder.build().map(Self).map_err(unusable)
    }

    pub fn matches(&self, path: &Path, is_folder: bool) -> bool {
        path.is_relative() && self.0.matched_path_or_any_parents(path, is_folder).is_ignore()
    }
}

/// To git a brace is a character like any other. To the `ignore` crate it starts a list of choices.
fn with_plain_braces(line: &str) -> Cow<'_, str> {
    regex!(r"(\\.|\[[^\]]+\])|([{}])").replace_all(line, |found: &Captures| match found.get(2) {
        Some(brace) => format!("\\{}", brace.as_str()),
        None => found[1].to_owned(),
    })
}

/// A `FileFilter` that is ready to apply, with the `.gitignore` files read so far.
pub struct Filter<'a> {
    sdist: &'a FileFilter,
    source: &'a Path,
    /// The folders that hold build trees.
    trees: &'a [PathBuf],
    include: Patterns,
    exclude: Patterns,
    tool_files: Patterns,
    ignored: HashMap<PathBuf, Patterns>,
}

impl<'a> Filter<'a> {
    pub fn new(sdist: &'a FileFilter, source: &'a Path, trees: &'a [PathBuf]) -> Result<Self> {
        let include = Patterns::new(&sdist.include)?;
        let exclude = Patterns::new(&sdist.exclude)?;
        let tool_files = Patterns::new(&TOOL_FILES)?;
        Ok(Self { sdist, source, trees, include, exclude, tool_files, ignored: HashMap::new() })
    }

    /// The chosen files under `folder`, with their paths from there.
    pub fn files(mut self, folder: &Path) -> Result<Vec<(String, PathBuf)>> {
        // `sdist.include` can reach into a folder that is left out.
        let must_enter = !self.sdist.include.is_empty();
        try_files_under(folder, |path, is_folder| {
            if is_folder && self.trees.iter().any(|tree| tree == path) {
                return Ok(false);
            }
            Ok((is_folder && must_enter) || self.keeps(path, is_folder)?)
        })
    }

    /// Like `files`, but a folder that is itself left out was named on purpose, and loses only tools' files.
    pub fn files_of_named(mut self, folder: &Path) -> Result<Vec<(String, PathBuf)>> {
        if !self.trees.iter().any(|tree| folder.starts_with(tree)) && self.keeps(folder, true)? {
            return self.files(folder);
        }
        files_under(folder, |path, is_folder| {
            !self.tool_files.matches(path.strip_prefix(folder).unwrap_or(path), is_folder)
        })
    }

    fn keeps(&mut self, path: &Path, is_folder: bool) -> Result<bool> {
        let Ok(relative) = path.strip_prefix(self.source) else {
            return Ok(!self.tool_files.matches(Path::new(path.file_name().unwrap_or_default()), is_folder));
        };
        let included = self.include.matches(relative, is_folder);
        let excluded = self.exclude.matches(relative, is_folder);
        Ok(match self.sdist.inclusion_mode {
            Inclusion::Explicit => included && !excluded,
            _ if included => !path.extension().is_some_and(|suffix| suffix == "pyc" || suffix == "pyo"),
            _ if excluded || self.tool_files.matches(relative, is_folder) => false,
            Inclusion::Manual => true,
            Inclusion::Default => !self.is_ignored(path, is_folder)?,
        })
    }

    fn is_ignored(&mut self, path: &Path, is_folder: bool) -> Result<bool> {
        for folder in path.ancestors().skip(1).take_while(|folder| folder.starts_with(self.source)) {
            if !self.ignored.contains_key(folder) {
                self.ignored.insert(folder.to_owned(), Patterns::of_folder(folder)?);
            }
            let patterns = &self.ignored[folder];
            // As in git, the nearest file with a matching line decides.
            match patterns.0.matched_path_or_any_parents(path.strip_prefix(folder).unwrap_or(path), is_folder)
            {
                ignore::Match::None => {}
                matched => return Ok(matched.is_ignore()),
            }
        }
        Ok(false)
    }
}

/// The files under `folder` that `keep` accepts, sorted, with their paths from there. Links are followed.
pub fn files_under(
    folder: &Path,
    mut keep: impl FnMut(&Path, bool) -> bool,
) -> Result<Vec<(String, PathBuf)>> {
    try_files_under(folder, |path, is_folder| Ok(keep(path, is_folder)))
}

fn try_files_under(
    folder: &Path,
    mut keep: impl FnMut(&Path, bool) -> Result<bool>,
) -> Result<Vec<(String, PathBuf)>> {
    let mut files = Vec::new();
    let mut walk = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next()
        && folder.exists()
    {
        check_interrupt()?;
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) => match error.path() {
                Some(path) if !keep(path, false)? => continue,
                _ => return Err(error.into()),
            },
        };
        let is_folder = entry.file_type().is_dir();
        let is_kept = entry.depth() == 0 || keep(entry.path(), is_folder)?;
        if is_folder && !is_kept {
            walk.skip_current_dir();
        } else if is_kept && entry.file_type().is_file() {
            let Some(name) = entry.path().strip_prefix(folder).ok().and_then(Path::to_str) else {
                let fault = format!("the name of {} is not UTF-8", entry.path().display());
                return Err(Error::step(fault).hint("rename it"));
            };
            files.push((slashed(name), entry.into_path()));
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::files::write_whole;

    fn shipped(source: &Path) -> Result<Vec<String>> {
        let files = Filter::new(&FileFilter::default(), source, &[])?.files(&source.join("package"))?;
        Ok(files.into_iter().map(|(name, _)| name).collect())
    }

    #[test]
    fn braces_in_a_gitignore_are_plain_characters() {
        let source = tempfile::tempdir().unwrap();
        write_whole(&source.path().join(".gitignore"), "{a,b}\n{key\n[{]c\n\\}d\n").unwrap();
        for name in ["a", "{a,b}", "{key", "{c", "}d"] {
            write_whole(&source.path().join("package").join(name), "").unwrap();
        }
        assert_eq!(shipped(source.path()).unwrap(), ["a"]);
    }

    #[test]
    fn a_gitignore_that_cannot_be_read_is_an_error() {
        let source = tempfile::tempdir().unwrap();
        write_whole(&source.path().join("package/secret"), "").unwrap();
        fs_err::File::create(source.path().join(".gitignore")).unwrap().set_len(17 << 20).unwrap();
        assert!(shipped(source.path()).unwrap_err().to_string().contains(".gitignore is over the limit"));
    }
}
