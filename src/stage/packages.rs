//! Finds Python packages, and the files in them that belong in a wheel.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::StageInputs;
use super::settings::Inclusion;
use crate::error::{Error, Result};
use crate::system::files::{children, slashed};
use crate::system::limits::{TEXT_FILE, check_glob};
use crate::system::process::check_interrupt;

const LITTER: [&str; 8] =
    [".git", ".tox/", ".nox/", "*.egg-info/", "__pycache__/", "__pypackages__/", "*.py[co]", "*.dist-info/"];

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

    /// A line that git would not understand matches nothing, and so does a file that cannot be read.
    fn of_folder(folder: &Path) -> Self {
        let mut builder = GitignoreBuilder::new(".");
        for name in [".git/info/exclude", ".gitignore"] {
            let text = TEXT_FILE.read_lossy(&folder.join(name)).unwrap_or_default();
            for line in text.lines().filter(|line| check_glob(line).is_ok()) {
                _ = builder.add_line(None, line);
            }
        }
        Self(builder.build().unwrap_or_else(|_| Gitignore::empty()))
    }

    pub fn matches(&self, path: &Path, is_folder: bool) -> bool {
        path.is_relative() && self.0.matched_path_or_any_parents(path, is_folder).is_ignore()
    }
}

/// Chooses among a project's files as an sdist does.
pub struct Filter<'a> {
    inputs: &'a StageInputs<'a>,
    include: Patterns,
    exclude: Patterns,
    litter: Patterns,
    ignored: HashMap<PathBuf, Patterns>,
}

impl<'a> Filter<'a> {
    pub fn new(inputs: &'a StageInputs<'a>) -> Result<Self> {
        let sdist = &inputs.layout.sdist;
        let (include, exclude) = (Patterns::new(&sdist.include)?, Patterns::new(&sdist.exclude)?);
        Ok(Self { inputs, include, exclude, litter: Patterns::new(&LITTER)?, ignored: HashMap::new() })
    }

    /// The chosen files under `folder`, with their paths from there.
    pub fn files(mut self, folder: &Path) -> Result<Vec<(String, PathBuf)>> {
        // `sdist.include` can reach into a folder that is left out.
        let must_enter = !self.inputs.layout.sdist.include.is_empty();
        files_under(folder, |path, is_folder| match is_folder {
            true if self.inputs.trees.iter().any(|tree| tree == path) => false,
            _ => is_folder && must_enter || self.keeps(path, is_folder),
        })
    }

    /// Like `files`, but a folder that is itself left out was named on purpose, and loses only its litter.
    pub fn files_of_named(mut self, folder: &Path) -> Result<Vec<(String, PathBuf)>> {
        if !self.inputs.trees.iter().any(|tree| folder.starts_with(tree)) && self.keeps(folder, true) {
            return self.files(folder);
        }
        files_under(folder, |path, is_folder| {
            !self.litter.matches(path.strip_prefix(folder).unwrap_or(path), is_folder)
        })
    }

    fn keeps(&mut self, path: &Path, is_folder: bool) -> bool {
        let source = self.inputs.source;
        let Ok(relative) = path.strip_prefix(source) else {
            return !self.litter.matches(Path::new(path.file_name().unwrap_or_default()), is_folder);
        };
        let (included, excluded) =
            (self.include.matches(relative, is_folder), self.exclude.matches(relative, is_folder));
        match self.inputs.layout.sdist.inclusion_mode {
            Inclusion::Explicit => included && !excluded,
            _ if included => !path.extension().is_some_and(|suffix| suffix == "pyc" || suffix == "pyo"),
            _ if excluded || self.litter.matches(relative, is_folder) => false,
            Inclusion::Manual => true,
            Inclusion::Default => !self.is_ignored(path, is_folder),
        }
    }

    fn is_ignored(&mut self, path: &Path, is_folder: bool) -> bool {
        for folder in path.ancestors().skip(1).take_while(|folder| folder.starts_with(self.inputs.source)) {
            let patterns =
                self.ignored.entry(folder.to_owned()).or_insert_with(|| Patterns::of_folder(folder));
            // As in git, the nearest file that has an opinion decides.
            match patterns.0.matched_path_or_any_parents(path.strip_prefix(folder).unwrap_or(path), is_folder)
            {
                ignore::Match::None => {}
                opinion => return opinion.is_ignore(),
            }
        }
        false
    }
}

/// The files under `folder` that `keep` accepts, sorted, with their paths from there. Links are followed.
pub fn files_under(
    folder: &Path,
    mut keep: impl FnMut(&Path, bool) -> bool,
) -> Result<Vec<(String, PathBuf)>> {
    let mut files = Vec::new();
    let mut walk = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next().filter(|_| folder.exists()) {
        check_interrupt()?;
        let entry = match entry {
            Err(error)
                if error.loop_ancestor().is_some() || error.path().is_some_and(|path| !keep(path, false)) =>
            {
                continue;
            }
            entry => entry?,
        };
        match (
            entry.file_type().is_dir(),
            entry.depth() == 0 || keep(entry.path(), entry.file_type().is_dir()),
        ) {
            (true, false) => walk.skip_current_dir(),
            (false, true) if entry.file_type().is_file() => {
                let name =
                    entry.path().strip_prefix(folder).ok().and_then(Path::to_str).ok_or_else(|| {
                        Error::step(format!("the name of {} is not UTF-8", entry.path().display()))
                            .hint("rename it")
                    })?;
                files.push((slashed(name), entry.into_path()));
            }
            _ => {}
        }
    }
    Ok(files)
}

/// Each name's package or module. The first name is the project's, which is looked for as scikit-build-core does.
/// A setup.py has declared the others, and its `package_dir` may be any folder at the top.
pub fn discover(source: &Path, names: &[String]) -> BTreeMap<String, PathBuf> {
    let find = |(at, name): (usize, &String)| {
        let (name, is_declared) = (name.replace('-', "_"), at > 0);
        let mut spellings =
            vec![name.replace('.', "_"), name.replace('.', "/"), name.replace('.', "_").to_lowercase()];
        spellings.extend(is_declared.then(|| format!("{name}.py")));
        let is_there = |(name, path): &(String, PathBuf)| match name.ends_with(".py") {
            true => path.is_file(),
            false => ["__init__.py", "__init__.pyi"].iter().any(|init| path.join(init).is_file()),
        };
        let under =
            |base: PathBuf| spellings.iter().map(|name| (name.clone(), base.join(name))).find(is_there);
        ["src", "python", ""].into_iter().find_map(|base| under(source.join(base))).or_else(|| {
            // Of two, one may be an example or an old build.
            let mut others = children(source).into_iter().filter(|_| is_declared).filter_map(under);
            others.next().filter(|_| others.next().is_none())
        })
    };
    names.iter().enumerate().filter_map(find).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declared_package_is_not_guessed_among_two_folders() {
        let source = tempfile::tempdir().unwrap();
        let found = |file: &str| {
            crate::system::files::write_whole(&source.path().join(file), "").unwrap();
            discover(source.path(), &["project".into(), "demo".into()]).len()
        };
        assert_eq!([found("lib/demo/__init__.py"), found("examples/demo.py")], [1, 0]);
    }
}
