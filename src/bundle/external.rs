//! The libraries that `runtime.external` leaves to the user's system.

use globset::GlobMatcher;

use super::family::Family;
use super::name::{self, glob};
use crate::error::{Error, Result};

/// The entries of `runtime.external`, ready to match names against.
pub struct External {
    families: Vec<&'static Family>,
    globs: Vec<GlobMatcher>,
    dll_globs: Vec<GlobMatcher>,
}

impl External {
    pub fn new(entries: &[String]) -> Result<Self> {
        if let Some(path) = entries.iter().find(|entry| name::is_path(entry)) {
            return Err(Error::input(format!("`runtime.external`: {path} is a path"))
                .hint(format!("write the name that the loader asks for, such as {}", name::base(path))));
        }
        Ok(Self {
            families: entries.iter().filter_map(|entry| Family::named(entry)).collect(),
            globs: entries.iter().map(|entry| glob(entry, false)).collect::<Result<_>>()?,
            dll_globs: entries.iter().map(|entry| glob(entry, true)).collect::<Result<_>>()?,
        })
    }

    /// `libfoo` and `libfoo.so` stand for every version on every system, and `foo` for that of a DLL.
    pub fn has(&self, library: &str) -> bool {
        let stem = name::stem(library);
        let mut spellings = vec![library.to_owned(), format!("{stem}.so")];
        let mut globs = &self.globs;
        if name::is_dll(library)
            && let Some((bare, _)) = library.rsplit_once('.')
        {
            spellings.extend([bare, stem.trim_start_matches("lib")].map(str::to_owned));
            globs = &self.dll_globs;
        }
        spellings.push(stem);
        Family::of(library).is_some_and(|family| self.families.contains(&family))
            || globs.iter().any(|glob| spellings.iter().any(|spelling| glob.is_match(spelling)))
    }

    pub fn has_family(&self, family: &Family) -> bool {
        self.has(family.main())
    }
}
