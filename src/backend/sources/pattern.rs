//! Finds a target's source files, and tells their languages.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use globset::GlobBuilder;
use serde::Serialize;
use walkdir::{DirEntry, WalkDir};

use crate::error::{Error, Result};
use crate::fingerprint::is_tool_folder;
use crate::system::suffix::Kind;
use crate::toolchain::gpu::Vendor;

/// What a source is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Language {
    C,
    Cxx,
    Cuda,
    Hip,
}

impl Language {
    pub fn of(file: &Path) -> Option<Self> {
        match Kind::of(file)? {
            Kind::C => Some(Self::C),
            Kind::Cxx => Some(Self::Cxx),
            Kind::Cuda => Some(Self::Cuda),
            Kind::Hip => Some(Self::Hip),
            Kind::Header => None,
        }
    }

    /// Whether a flavour with this toolkit, or with none, compiles it.
    pub fn suits(self, vendor: Option<Vendor>) -> bool {
        match self {
            Self::C | Self::Cxx => true,
            Self::Cuda => vendor == Some(Vendor::Cuda),
            Self::Hip => vendor == Some(Vendor::Hip),
        }
    }
}

/// An entry of `sources`.
#[derive(Debug, Serialize)]
pub struct Pattern {
    pub written: String,
    /// The file itself, or the folder in which `glob` starts.
    pub start: PathBuf,
    pub glob: Option<String>,
}

impl Pattern {
    fn matches(&self, looked_in: &mut impl FnMut(&Path)) -> Result<Vec<PathBuf>> {
        let Some(glob) = &self.glob else {
            return Ok(if self.start.is_file() { vec![self.start.clone()] } else { Vec::new() });
        };
        let matcher = GlobBuilder::new(glob).literal_separator(true).build();
        let matcher = matcher.map_err(|error| Error::input(error.to_string()))?.compile_matcher();
        let depth = if glob.contains("**") { usize::MAX } else { glob.split('/').count() };
        let walk = WalkDir::new(&self.start).max_depth(depth).follow_links(true).into_iter();
        let mut files = Vec::new();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_skipped(entry)) {
            let entry = match entry {
                Err(error) if error.depth() == 0 || error.path().is_some_and(Path::is_symlink) => continue,
                entry => entry?,
            };
            if entry.file_type().is_dir() {
                looked_in(entry.path());
            } else if entry.path().strip_prefix(&self.start).is_ok_and(|path| matcher.is_match(path)) {
                files.push(entry.into_path());
            }
        }
        Ok(files)
    }
}

/// Editors' hidden files, and the folders in which tools keep C files of their own.
fn is_skipped(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".") || is_tool_folder(entry.path())
}

/// The files that a flavour with this toolkit compiles. `looked_in` is called for each folder searched.
pub fn resolve(
    patterns: &[Pattern],
    vendor: Option<Vendor>,
    mut looked_in: impl FnMut(&Path),
) -> Result<BTreeMap<PathBuf, Language>> {
    let mut sources = BTreeMap::new();
    for pattern in patterns {
        let files = pattern.matches(&mut looked_in)?;
        if files.is_empty() {
            return Err(Error::input(format!("the source `{}` matches no file", pattern.written)).hint(
                "paths start at the recipe's folder; a folder's files are written as in native/*.cpp",
            ));
        }
        for file in files {
            let language = Language::of(&file).ok_or_else(|| {
                Error::input(format!(
                    "`{}` names {}, whose suffix is unknown",
                    pattern.written,
                    file.display()
                ))
                .hint("list only .c, .cpp, .cc, .cxx, .cu and .hip files; headers need no listing")
            })?;
            if language.suits(vendor) {
                sources.insert(check_usable(file)?, language);
            }
        }
    }
    Ok(sources)
}

/// Refuses a path that no quoting gets through CMake and Ninja.
pub fn check_usable(path: PathBuf) -> Result<PathBuf> {
    let is_bad = |c: char| c.is_control() || (";\"\\|<".contains(c) && c != MAIN_SEPARATOR);
    if path.to_str().is_none_or(|text| text.contains(is_bad)) {
        return Err(Error::input(format!("CMake cannot take the path {}", path.display()))
            .hint("rename it: it must be UTF-8, with no backslash and none of ; \" | <"));
    }
    Ok(path)
}
