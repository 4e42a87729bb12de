//! What counts as the core, and what follows when it compiles again.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use serde::Serialize;

use crate::error::{Error, Result, first_few};
use crate::project::recipe::Level;
use crate::system::suffix::Kind;

/// Which sources are the core, and how strictly recompiles are judged: the recipe's `guard`.
#[derive(Serialize)]
pub struct Policy {
    patterns: Vec<String>,
    /// Matches absolute paths.
    #[serde(skip)]
    pub core: GlobSet,
    pub on_core: Level,
    pub on_other: Level,
}

impl Policy {
    pub fn new(patterns: Vec<String>, on_core: Level, on_other: Level) -> Result<Self> {
        let glob = |pattern: &String| {
            GlobBuilder::new(pattern).literal_separator(true).case_insensitive(cfg!(windows)).build()
        };
        let globs: Result<Vec<_>, _> = patterns.iter().map(glob).collect();
        let core = globs.and_then(GlobSet::new).map_err(|error| Error::input(error.to_string()))?;
        Ok(Self { patterns, core, on_core, on_other })
    }

    /// A warning if `guard.core` matches no source, since a mistyped pattern would switch the guard off in silence.
    pub fn unmatched_core<'a>(&self, sources: impl Iterator<Item = &'a Path> + Clone) -> Option<Error> {
        let may_be_core = |source: &Path| self.core.is_match(source) || is_unity(source);
        if self.core.is_empty() || sources.clone().any(may_be_core) {
            return None;
        }
        let warning = Error::input("`guard.core` matches no source that is compiled")
            .detail(format!("there are {}", first_few(sources.map(Path::display))))
            .hint("its patterns start at the recipe's folder, as in core/**");
        Some(warning)
    }
}

/// Stops the build, or gives the warning, if there is to be one.
pub fn enforce(level: Level, finding: Error) -> Result<Option<Error>> {
    match level {
        Level::Error => Err(finding),
        Level::Warn => Ok(Some(finding)),
        Level::Ignore => Ok(None),
    }
}

/// GPU code is core even if nobody has said so.
pub fn is_kernel(source: &Path) -> bool {
    matches!(Kind::of(source), Some(Kind::Cuda | Kind::Hip))
}

/// Whether CMake has written a source to include several of the project's.
fn is_unity(source: &Path) -> bool {
    source.parent().is_some_and(|folder| folder.ends_with("Unity"))
}

/// A compile's source. For a unity build's, that is a core file among those that it has `read`, if there is one.
pub fn source_of<'a>(policy: &Policy, source: &Path, mut read: impl Iterator<Item = &'a Path>) -> PathBuf {
    if !is_unity(source) {
        return source.to_owned();
    }
    let is_source =
        |path: &Path| path.extension().is_some_and(|suffix| suffix.as_encoded_bytes().starts_with(b"c"));
    read.find(|path| is_source(path) && policy.core.is_match(path)).map_or(source.to_owned(), PathBuf::from)
}
