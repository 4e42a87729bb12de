//! A recipe's `stage` rules.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use serde::Serialize;

use super::packages::{Filter, files_under};
use super::{Staging, entry, templates};
use crate::contents::{DATA, Entry, check_path};
use crate::error::{Error, Result, first_few};
use crate::system::files::name_of;

#[derive(Clone, Debug, Serialize)]
pub struct Rule {
    take: Take,
    /// A folder in the wheel if it is empty or ends in a slash.
    to: String,
    /// As the user knows it: `stage rule 2 (from: include)`.
    name: String,
    /// Whether it takes the place of what is already there, as `wheel.force-include` does.
    forced: bool,
}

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
            Take::Glob { pattern, .. } => _ = matcher(pattern)?,
            Take::Template(template) => _ = templates::find(template)?,
        }
        Ok(Self { take, to, name, forced: false })
    }

    pub fn forced(self) -> Self {
        Self { forced: true, ..self }
    }

    /// The file or folder that it starts from.
    pub(super) fn start(&self) -> Option<&Path> {
        match &self.take {
            Take::Path(start) | Take::Glob { folder: start, .. } => Some(start),
            Take::Template(_) => None,
        }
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

    pub(super) fn apply(&self, staging: &mut Staging) -> Result<()> {
        let (mut files, is_folder) = match &self.take {
            Take::Template(name) => {
                let text = templates::render(templates::find(name)?, staging.inputs.values);
                return staging
                    .contents
                    .insert(&self.place(&templates::file_name(name), false), Entry::bytes(text, &self.name));
            }
            Take::Path(path) if path.is_file() => {
                return self.add(staging, &self.place(&name_of(path), false), path);
            }
            Take::Path(path) => (Filter::new(staging.inputs)?.files_of_named(path)?, true),
            // A name in brackets is more likely a name than a pattern.
            Take::Glob { folder, pattern } if folder.join(pattern).is_file() => {
                (vec![(pattern.clone(), folder.join(pattern))], false)
            }
            Take::Glob { folder, pattern } => (glob(folder, pattern)?, false),
        };
        let names_kind = |file: &Path| {
            let extension = file.extension().and_then(|extension| extension.to_str());
            matches!((&self.take, extension), (Take::Glob { pattern, .. }, Some(kind)) if pattern.rsplit_once('.').is_some_and(|(_, end)| end.contains(kind)))
        };
        files.retain(|(name, file)| match names_kind(file) {
            true => staging.allows(&self.place(name, is_folder), file),
            false => staging.wants(&self.place(name, is_folder), file),
        });
        if files.is_empty() {
            let made = staging.inputs.linked.iter().map(|file| file.display());
            let made = (made.len() > 0).then(|| format!("the build made {}", first_few(made)));
            return Err(self.matched_nothing().details(made));
        }
        if files.len() > 1 && self.renames() && !is_folder {
            return Err(Error::step(format!(
                "{} gives {} files the one name {}",
                self.name,
                files.len(),
                self.to
            ))
            .detail(first_few(files.iter().map(|(_, file)| file.display())))
            .hint("end `to` with a slash to make it a folder"));
        }
        files.iter().try_for_each(|(name, file)| self.add(staging, &self.place(name, is_folder), file))
    }

    fn add(&self, staging: &mut Staging, path: &str, file: &Path) -> Result<()> {
        let entry = entry(file, &self.name)?;
        if self.forced { staging.contents.replace(path, entry) } else { staging.contents.insert(path, entry) }
    }

    fn renames(&self) -> bool {
        !self.to.is_empty() && !self.to.ends_with('/')
    }

    fn place(&self, name: &str, from_folder: bool) -> String {
        match (self.renames(), from_folder) {
            (false, _) => format!("{}{name}", self.to),
            (true, true) => format!("{}/{name}", self.to),
            (true, false) => self.to.clone(),
        }
    }

    fn matched_nothing(&self) -> Error {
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
    Ok(glob
        .map_err(|error| Error::input(error.to_string()).hint("write [[] for a plain bracket"))?
        .compile_matcher())
}

/// The files that match, and all that is in the folders that do, with their paths from `folder`.
fn glob(folder: &Path, pattern: &str) -> Result<Vec<(String, PathBuf)>> {
    let matcher = matcher(pattern.trim_end_matches('/'))?;
    let depth = if pattern.contains("**") { usize::MAX } else { pattern.split('/').count() };
    files_under(folder, |path, is_folder| {
        let relative = path.strip_prefix(folder).unwrap_or(path);
        let matched = relative.ancestors().any(|part| part != Path::new("") && matcher.is_match(part));
        let worth_entering =
            relative.components().count() < depth && !path.join(crate::system::files::TREE_MARKER).exists();
        !path.ends_with("__pycache__") && !path.ends_with(".git") && (matched || is_folder && worth_entering)
    })
}
