//! A recipe's `stage` rules.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use serde::Serialize;

use super::filter::files_under;
use super::templates;
use crate::contents::{DATA, check_path};
use crate::error::{Error, Result};
use crate::system::files::TREE_MARKER;

/// One rule: what it takes, and where that goes in the wheel.
#[derive(Clone, Debug, Serialize)]
pub struct Rule {
    pub(super) take: Take,
    /// A folder in the wheel if it is empty or ends in a slash.
    pub(super) to: String,
    /// As the user knows it: `stage rule 2 (from: include)`.
    pub(super) name: String,
    /// Whether it takes the place of what is already there, as `wheel.force-include` does.
    pub(super) forced: bool,
}

/// What a rule takes: a file or folder, the files that match a glob, or a template by its name.
#[derive(Clone, Debug, Serialize)]
pub enum Take {
    Path(PathBuf),
    Glob { folder: PathBuf, pattern: String },
    Template(String),
}

impl Rule {
    pub fn new(take: Take, to: &str, name: String) -> Result<Self> {
        let to = match to.trim_start_matches("./") {
            "." => String::new(),
            to => to.strip_prefix(".data/").map_or(to.to_owned(), |rest| format!("{DATA}/{rest}")),
        };
        if !to.is_empty() {
            check_path(to.strip_suffix('/').unwrap_or(&to))
                .map_err(|error| error.context(format!("{name} has a wrong `to`")))?;
        }
        match &take {
            Take::Path(_) => {}
            Take::Glob { pattern, .. } => {
                matcher(pattern)?;
            }
            Take::Template(template) => {
                templates::find(template)?;
            }
        }
        Ok(Self { take, to, name, forced: false })
    }

    pub fn forced(self) -> Self {
        Self { forced: true, ..self }
    }

    pub fn template(&self) -> Option<&str> {
        if let Take::Template(name) = &self.take { Some(name) } else { None }
    }

    /// Refuses a rule that matches nothing and never will, so that no build is spent on it.
    pub fn check_early(&self, may_be_written: impl Fn(&Path) -> bool) -> Result<()> {
        let hopeless = match &self.take {
            Take::Path(path) => !path.exists() && !may_be_written(path),
            Take::Glob { folder, pattern } => !may_be_written(folder) && glob(folder, pattern)?.is_empty(),
            Take::Template(_) => false,
        };
        if hopeless { Err(self.matched_nothing().into_input()) } else { Ok(()) }
    }

    /// Whether it is a glob that asks for this file's extension, as `*.pdb` does.
    pub(super) fn names_extension(&self, file: &Path) -> bool {
        let Take::Glob { pattern, .. } = &self.take else { return false };
        let extension = file.extension().and_then(|extension| extension.to_str());
        pattern.rsplit_once('.').zip(extension).is_some_and(|((_, end), extension)| end.contains(extension))
    }

    /// Whether `to` is a new name, and not a folder to put things in.
    pub(super) fn renames(&self) -> bool {
        !self.to.is_empty() && !self.to.ends_with('/')
    }

    /// The path in the wheel of the file that has this name.
    pub(super) fn place(&self, name: &str, from_folder: bool) -> String {
        match (self.renames(), from_folder) {
            (false, _) => format!("{}{name}", self.to),
            (true, true) => format!("{}/{name}", self.to),
            (true, false) => self.to.clone(),
        }
    }

    pub(super) fn matched_nothing(&self) -> Error {
        let place = match &self.take {
            Take::Path(path) => path.clone(),
            Take::Glob { folder, pattern } => folder.join(pattern),
            Take::Template(name) => name.into(),
        };
        Error::step(format!("{} matches nothing", self.name))
            .detail(format!("looked for {}", place.display()))
            .hint("paths start at the recipe's folder, and what the build makes is under ${build}")
    }
}

fn matcher(pattern: &str) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    let glob = glob.map_err(|error| Error::input(error.to_string()).hint("write [[] for a plain bracket"))?;
    Ok(glob.compile_matcher())
}

/// The files that match, and all that is in the folders that do, with their paths from `folder`.
pub fn glob(folder: &Path, pattern: &str) -> Result<Vec<(String, PathBuf)>> {
    let matcher = matcher(pattern.trim_end_matches('/'))?;
    let depth = if pattern.contains("**") { usize::MAX } else { pattern.split('/').count() };
    files_under(folder, |path, is_folder| {
        let relative = path.strip_prefix(folder).unwrap_or(path);
        let matched = relative.ancestors().any(|part| part != Path::new("") && matcher.is_match(part));
        let worth_entering = relative.components().count() < depth && !path.join(TREE_MARKER).exists();
        !path.ends_with("__pycache__")
            && !path.ends_with(".git")
            && (matched || (is_folder && worth_entering))
    })
}
