//! What counts as the core, and what follows when it compiles again.

use std::path::Path;

use globset::GlobSet;

use crate::error::{Error, Result, first_few};
use crate::ninja::{EdgeId, Graph};
use crate::recipe::Level;

pub struct Policy {
    /// Matches absolute paths.
    pub core: GlobSet,
    pub on_core: Level,
    pub on_other: Level,
}

impl Policy {
    /// A compile's source. For a unity build's, that is a core file among those it includes, if there is one.
    pub fn source_of<'g>(&self, graph: &'g Graph, edge: EdgeId) -> &'g Path {
        let source = graph.source(edge);
        let included =
            graph.edges[edge].headers.iter().filter(|_| is_unity(source)).map(|file| graph.path(*file));
        let mut units = included.filter(|path| {
            path.extension().is_some_and(|suffix| suffix.as_encoded_bytes().starts_with(b"c"))
        });
        units.find(|path| self.core.is_match(path)).unwrap_or(source)
    }

    /// A mistyped pattern would switch the guard off in silence.
    pub fn idle_patterns<'a>(&self, sources: impl Iterator<Item = &'a Path> + Clone) -> Option<Error> {
        let is_idle =
            !self.core.is_empty() && !sources.clone().any(|it| self.core.is_match(it) || is_unity(it));
        is_idle.then(|| {
            Error::input("`guard.core` matches no source that is compiled")
                .detail(format!("there are {}", first_few(sources.map(Path::display))))
                .hint("its patterns start at the recipe's folder, as in core/**")
        })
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
    source.extension().is_some_and(|suffix| suffix == "cu" || suffix == "hip")
}

fn is_unity(source: &Path) -> bool {
    source.parent().is_some_and(|folder| folder.ends_with("Unity"))
}
