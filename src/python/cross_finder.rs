//! Finds and fetches the interpreters of the platform that is built for, which may not be this machine's.

use std::path::{Path, PathBuf};

use super::release::Release;
use super::{Finder, Implementation, Interpreter, Request, fetch, foreign, places};
use crate::error::{Error, Result};
use crate::platform::Platform;
use crate::system::process::Log;
use crate::system::store;
use crate::uv::Uv;

const NAME_IT: &str = "unpack it in a folder of the recipe's `python-search`, or give --python its path";

impl Finder {
    /// `None` if the interpreter or its stand-in has yet to be fetched.
    pub fn find_for(&self, request: &Request, platform: &Platform) -> Result<Option<Interpreter>> {
        if !platform.is_foreign() {
            return self.find(request);
        }
        let Some(found) = self.foreign(request, platform)? else { return Ok(None) };
        self.with_stand_in(found)
    }

    pub fn all_for(&self, platform: &Platform) -> Vec<Interpreter> {
        if !platform.is_foreign() {
            return self.all();
        }
        let mut all = self.installations(platform);
        all.sort_by_key(|found| (found.minor, found.free_threaded));
        all.dedup_by_key(|found| found.name());
        all.into_iter().filter_map(|found| self.with_stand_in(found).ok()?).collect()
    }

    /// Says why a fetch cannot bring an interpreter, if that is known without trying.
    pub fn check_fetchable(&self, request: &Request, platform: &Platform) -> Result<()> {
        let Request::Release(release) = request else { return Ok(()) };
        if !platform.is_emulated() || self.foreign(request, platform)?.is_some() {
            return Ok(());
        }
        fetch::check_published(release, platform, &self.variables).map_err(|error| error.hint(NAME_IT))
    }

    pub fn fetch_for(
        &self,
        request: &Request,
        platform: &Platform,
        uv: impl Fn() -> Result<Uv>,
        log: &Log,
    ) -> Result<()> {
        if !platform.is_foreign() {
            return self.fetch(request, uv, log).map(drop);
        }
        let found = match (self.foreign(request, platform)?, request) {
            (Some(found), _) => found,
            (None, Request::Release(release)) => self.fetch_foreign(release, platform, &uv, log)?,
            (None, Request::Path(_)) => unreachable!("a path is found or is an error"),
        };
        let stand_in = stand_in_for(&found);
        if self.find(&stand_in)?.is_none() {
            self.fetch(&stand_in, uv, log)?;
        }
        Ok(())
    }

    fn fetch_foreign(
        &self,
        release: &Release,
        platform: &Platform,
        uv: impl Fn() -> Result<Uv>,
        log: &Log,
    ) -> Result<Interpreter> {
        let folder = self.foreign_store(platform).join(release.to_string());
        let read = || {
            let found = under(&folder, platform).find(|found| release.covers(&found.release()));
            found.ok_or_else(|| Error::step("what was installed is another version, or has no headers"))
        };
        let fill = || self.install(release, Some(platform), &folder, &uv, log);
        store::obtain(&folder, read, fill).map_err(|error| {
            error
                .context(format!("cannot fetch Python {release} for {}", platform.name()))
                .into_input()
                .hint(NAME_IT)
        })
    }

    fn foreign(&self, request: &Request, platform: &Platform) -> Result<Option<Interpreter>> {
        match request {
            Request::Release(release) if release.implementation == Implementation::PyPy => {
                Err(Error::input(format!("cannot cross-build for {release}"))
                    .hint(format!("choose CPython, or run whlfactory on {}", platform.name())))
            }
            Request::Release(release) => {
                Ok(self.installations(platform).into_iter().find(|found| release.covers(&found.release())))
            }
            Request::Path(path) => {
                let path = std::path::absolute(path)?;
                let mut found =
                    path.ancestors().skip(1).take(2).flat_map(|prefix| foreign::read(prefix, platform));
                let named = Request::Path(path.clone());
                found.find(|found| named.admits(found)).map(Some).ok_or_else(|| {
                    let path = path.display();
                    let platform = platform.name();
                    Error::input(format!("{path} is not a CPython for {platform} with its headers"))
                        .hint("name its python.exe or bin/python3.X, or a version, which is then fetched")
                })
            }
        }
    }

    fn installations(&self, platform: &Platform) -> Vec<Interpreter> {
        let fetched = store::whole_folders(&self.foreign_store(platform));
        self.search.iter().chain(&fetched).flat_map(|folder| under(folder, platform)).collect()
    }

    /// Its last part is the same as the native store's, so that `places` leaves both out of conda's environments.
    fn foreign_store(&self, platform: &Platform) -> PathBuf {
        let name = if platform.is_musl() { platform.name() } else { platform.plain_tag() };
        self.store.with_file_name(name).join(self.store.file_name().unwrap_or_default())
    }

    fn with_stand_in(&self, found: Interpreter) -> Result<Option<Interpreter>> {
        let stand_in = self.find(&stand_in_for(&found))?;
        Ok(stand_in.map(|stand_in| Interpreter { stand_in: Some(stand_in.into()), ..found }))
    }
}

fn stand_in_for(interpreter: &Interpreter) -> Request {
    Request::Release(interpreter.release().series())
}

/// In an installation, or in a folder of installations.
fn under(folder: &Path, platform: &Platform) -> impl Iterator<Item = Interpreter> {
    let prefixes = [folder.to_owned()].into_iter().chain(places::installations(folder));
    // An unpacked system has its Python under `usr`.
    let prefixes = prefixes.flat_map(|prefix| [prefix.join("usr"), prefix]);
    prefixes.flat_map(|prefix| foreign::read(&prefix, platform))
}
