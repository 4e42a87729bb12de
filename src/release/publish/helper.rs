//! Installs one of the ecosystem's publishing tools in the cache.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::event::Observer;
use crate::python::{Environment, helper_environment};
use crate::system::process::Log;
use crate::system::store;
use crate::toolchain::Tools;

/// Returns what `check` makes of the Python that has the tool.
pub fn fetch(
    name: &str,
    versions: &str,
    cache_dir: &Path,
    observer: &dyn Observer,
    check: impl Fn(PathBuf) -> Result<PathBuf>,
) -> Result<PathBuf> {
    let folder = cache_dir.join(format!("{name}-v1"));
    let fill = || {
        observer.note(&format!("fetching {name} into {}", folder.display()));
        let uv = Tools::new(cache_dir, false, observer).uv()?;
        let log = Log::without_file(observer);
        helper_environment(&uv, &folder, &[format!("{name}{versions}")], cache_dir, &log).map(drop)
    };
    store::obtain(&folder, || check(Environment::python_in(&folder)), fill)
}
