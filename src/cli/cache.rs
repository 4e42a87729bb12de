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
    /// Fetched compilers and emulators
    Toolchains,
    /// The bytecode of build requirements
    Bytecode,
    /// The libraries of --with
    Libraries,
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
                let is_ours =
                    |child: &PathBuf| regex::regex!(r"-[0-9a-f]{16}($|[-.])").is_match(&name_of(child));
                return children(&cache.join("third-party")).into_iter().filter(is_ours).collect();
            }
            _ => &[&self.name()],
        };
        folders.iter().map(|name| cache.join(format!("{name}-v1"))).collect()
    }

    /// The count is tried three times, since a running build may delete a file while it is counted.
    fn size(self, cache: &Path) -> u64 {
        let size = |place: &PathBuf| (0..3).find_map(|_| fs_extra::dir::get_size(place).ok());
        self.places(cache).iter().filter_map(size).sum()
    }
}

/// Keeps the fetched parts from being cleaned until the result is dropped. A read-only cache needs no lock.
pub fn use_parts(cache: &Path) -> Result<Option<File>> {
    let open = || fs_err::create_dir_all(cache).and_then(|()| File::create(cache.join(LOCK)));
    let Ok(file) = open() else { return Ok(None) };
    file.lock_shared()?;
    Ok(Some(file))
}

pub fn run(action: CacheAction, named: &[Part], observer: &dyn Observer) -> Result<()> {
    let cache = cache_dir()?;
    let is_clean = matches!(action, CacheAction::Clean);
    let parts = chosen_parts(named, is_clean);
    let rows = Vec::from_iter(parts.iter().map(|part| [part.name(), table::size(part.size(&cache))]));
    if parts.contains(&Part::Compressed) {
        let usage = if is_clean { clean_cache(&cache)? } else { cache_usage(&cache)? };
        let files = counted(usage.entries, "compressed file");
        let verb = if is_clean { "removed from" } else { "in" };
        print_data(&format!("{files} ({}) {verb} {}", table::size(usage.bytes), cache.display()));
    }
    let fetched = Vec::from_iter(parts.into_iter().filter(|part| *part != Part::Compressed));
    if fetched.is_empty() {
        return Ok(());
    }
    if is_clean && cache.exists() {
        let _alone =
            files::lock(&cache.join(LOCK), || observer.note("waiting for the runs that use the cache"))?;
        for place in fetched.iter().flat_map(|part| part.places(&cache)) {
            store::remove(&place)?;
        }
    }
    print_data(&table::render(["part", if is_clean { ">removed" } else { ">size" }], rows));
    Ok(())
}

/// The parts that the command line means, in the order of `Part`.
fn chosen_parts(named: &[Part], is_clean: bool) -> Vec<Part> {
    if named.is_empty() && is_clean {
        return vec![Part::Compressed];
    }
    let wants_all = named.is_empty() || named.contains(&Part::All);
    let parts = Part::value_variants().iter().copied().filter(|part| *part != Part::All);
    parts.filter(|part| wants_all || named.contains(part)).collect()
}
