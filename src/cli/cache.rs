//! `whlfactory cache`.

use std::fs::File;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::print::print_data;
use super::select::cache_dir;
use super::table;
use crate::error::{Result, counted};
use crate::event::Observer;
use crate::system::files::{self, children, name_of};
use crate::system::store;
use crate::wheel::{cache_usage, clean_cache};

/// Every run holds a shared lock on this file. The fetched parts are cleaned only under an exclusive one.
const LOCK: &str = "parts.lock";

/// What `cache` does.
#[derive(Clone, Copy, ValueEnum)]
pub enum CacheAction {
    Show,
    Clean,
}

/// What the cache holds.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Part {
    /// Files as they go into wheels
    Compressed,
    /// uv, CMake, Ninja, patchelf, twine and their like
    Tools,
    /// Fetched interpreters
    Pythons,
    /// The compilers of --manylinux
    Toolchains,
    /// Unpacked sdists, with their build trees
    Sdists,
    /// Sources and builds of `build.third-party`
    ThirdParty,
    /// The copies and environments of a run that was killed
    Work,
    /// Wine's own files
    Wine,
    /// Every part
    All,
}

impl Part {
    fn name(self) -> String {
        self.to_possible_value().expect("none is skipped").get_name().to_owned()
    }

    /// Its files and folders. The cache's folder may hold others, which whlfactory did not make.
    fn places(self, cache: &Path) -> Vec<PathBuf> {
        let folders: &[&str] = match self {
            Self::Tools => &["tools", "twine", "pypi-attestations"],
            Self::ThirdParty => {
                let is_ours = |it: &PathBuf| regex::regex!(r"-[0-9a-f]{16}($|[-.])").is_match(&name_of(it));
                return children(&cache.join("third-party")).into_iter().filter(is_ours).collect();
            }
            _ => &[&self.name()],
        };
        folders.iter().map(|name| cache.join(format!("{name}-v1"))).collect()
    }

    /// A running build may delete a file while it is counted.
    fn size(self, cache: &Path) -> u64 {
        let size = |place: &PathBuf| (0..3).find_map(|_| fs_extra::dir::get_size(place).ok());
        self.places(cache).iter().filter_map(size).sum()
    }
}

/// Keeps the fetched parts from being cleaned until the result is dropped. A read-only cache needs no lock.
pub fn use_parts(cache: &Path) -> Result<Option<File>> {
    let open = || fs_err::create_dir_all(cache).and_then(|()| File::create(cache.join(LOCK)));
    let file = open().ok();
    file.iter().try_for_each(File::lock_shared)?;
    Ok(file)
}

pub fn run(action: CacheAction, named: &[Part], observer: &dyn Observer) -> Result<()> {
    let cache = cache_dir()?;
    let is_clean = matches!(action, CacheAction::Clean);
    let is_chosen = |part: &&Part| match named {
        [] => !is_clean || **part == Part::Compressed,
        _ => named.contains(part) || named.contains(&Part::All),
    };
    let parts =
        Vec::from_iter(Part::value_variants().iter().filter(|it| **it != Part::All).filter(is_chosen));
    let rows = Vec::from_iter(parts.iter().map(|part| [part.name(), table::size(part.size(&cache))]));
    if parts.contains(&&Part::Compressed) {
        let usage = if is_clean { clean_cache(&cache)? } else { cache_usage(&cache)? };
        let (files, verb) =
            (counted(usage.entries, "compressed file"), if is_clean { "removed from" } else { "in" });
        print_data(&format!("{files} ({}) {verb} {}", table::size(usage.bytes), cache.display()));
    }
    let fetched = Vec::from_iter(parts.iter().filter(|part| ***part != Part::Compressed));
    if is_clean && !fetched.is_empty() && cache.exists() {
        let _alone =
            files::lock(&cache.join(LOCK), || observer.note("waiting for the runs that use the cache"))?;
        fetched.iter().flat_map(|part| part.places(&cache)).try_for_each(|place| store::remove(&place))?;
    }
    if !fetched.is_empty() {
        print_data(&table::render(["part", if is_clean { ">removed" } else { ">size" }], rows));
    }
    Ok(())
}
