//! Finds the interpreter that a request means, probing as few as it can.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use super::fetch::Fetch;
use super::places::{self, Candidate};
use super::probe::probe;
use super::release::Release;
use super::{Interpreter, Request, foreign};
use crate::error::{Error, Result};
use crate::platform::Platform;
use crate::system::process::{Log, check_interrupt};
use crate::system::store;
use crate::system::variables::Variables;
use crate::uv::Uv;

/// The Pythons for the programs that whlfactory itself calls, in order. The first is fetched if there is none.
pub(super) const HELPERS: [&str; 6] = ["3.13", "3.12", "3.14", "3.11", "3.10", "3.15"];

/// Finds interpreters on this machine, or fetches them into the cache. It probes each at most once.
pub struct Finder {
    pub(super) search: Vec<PathBuf>,
    pub(super) store: PathBuf,
    pub(super) variables: Variables,
    candidates: OnceLock<Vec<Candidate>>,
    probed: Mutex<HashMap<PathBuf, Result<Interpreter>>>,
}

impl Finder {
    pub fn new(search: &[PathBuf], cache_dir: &Path) -> Self {
        Self {
            search: search.to_vec(),
            store: std::path::absolute(cache_dir).unwrap_or_else(|_| cache_dir.to_owned()).join("pythons-v1"),
            variables: Variables::current(),
            candidates: OnceLock::new(),
            probed: Mutex::default(),
        }
    }

    pub fn with_variables(self, variables: Variables) -> Self {
        Self { variables, ..self }
    }

    /// The first match that can be built for, or else the first match, whose `check_buildable` says what it lacks.
    pub fn find(&self, request: &Request) -> Result<Option<Interpreter>> {
        match request {
            Request::Release(release) => {
                let found = choose(self.candidates(), release, |path| self.probe_candidate(path));
                check_interrupt()?;
                Ok(found)
            }
            Request::Path(path) => self.at(path).map(Some),
        }
    }

    /// One of each name that can be built for, the oldest first.
    pub fn all(&self) -> Vec<Interpreter> {
        let mut all: Vec<Interpreter> = Vec::new();
        for candidate in self.candidates() {
            let is_new =
                |release: Release| all.iter().all(|known| known.release().series() != release.series());
            if candidate.claim.is_none_or(is_new)
                && let Ok(found) = self.probe_candidate(&candidate.executable)
                && is_new(found.release())
                && found.check_buildable().is_ok()
            {
                all.push(found);
            }
        }
        all.sort_by_key(|found| (found.minor, found.implementation, found.free_threaded));
        all
    }

    /// Installs it in the cache, where later runs find it.
    pub fn fetch(&self, request: &Request, uv: impl Fn() -> Result<Uv>, log: &Log) -> Result<Interpreter> {
        let release = match request {
            Request::Release(release) => release,
            Request::Path(path) => return self.at(path),
        };
        let folder = self.store.join(release.to_string());
        let read = || {
            let found = choose(&places::candidates(&places::within(&folder)), release, probe);
            let found =
                found.ok_or_else(|| Error::step("what was installed does not run, or is another version"))?;
            found.check_buildable()?;
            Ok(found)
        };
        let fill = || self.install(release, None, &folder, &uv, log);
        store::obtain(&folder, read, fill).map_err(|error| {
            error.context(format!("Python {release} is not installed and cannot be fetched")).into_input()
                .hint("install it, then put it on PATH or in the recipe's `python-search`, or give --python its path")
        })
    }

    pub(super) fn helper(&self) -> Option<Interpreter> {
        HELPERS.iter().find_map(|version| self.find(&version.parse().ok()?).ok()?)
    }

    /// `foreign` is the platform, unless it is this machine's.
    pub(super) fn install(
        &self,
        release: &Release,
        foreign: Option<&Platform>,
        folder: &Path,
        uv: &dyn Fn() -> Result<Uv>,
        log: &Log,
    ) -> Result<()> {
        let helper = &|| self.helper();
        Fetch { release, foreign, folder, variables: &self.variables, uv, helper, log }.install()
    }

    fn at(&self, path: &Path) -> Result<Interpreter> {
        self.probe(&std::path::absolute(path)?).map_err(|error| {
            error
                .context(format!("{} is not a usable Python", path.display()))
                .into_input()
                .hint("name the executable of CPython or PyPy 3.6 or later, such as /usr/bin/python3")
        })
    }

    fn candidates(&self) -> &[Candidate] {
        let search = || places::candidates(&places::folders(&self.search, &self.store, &self.variables));
        self.candidates.get_or_init(search)
    }

    /// Where glibc runs the shell, a Python for musl is another platform's, even if musl's loader is installed.
    fn probe_candidate(&self, executable: &Path) -> Result<Interpreter> {
        let is_musl =
            |program: &Path| foreign::platform_of(program).is_some_and(|platform| platform.is_musl());
        if is_musl(executable) && !is_musl(Path::new("/bin/sh")) {
            return Err(Error::input("it is for musl"));
        }
        self.probe(executable)
    }

    fn probe(&self, executable: &Path) -> Result<Interpreter> {
        let mut probed = self.probed.lock().expect("a map is whole");
        probed.entry(executable.to_owned()).or_insert_with(|| probe(executable)).clone()
    }
}

fn choose(
    candidates: &[Candidate],
    release: &Release,
    probe: impl Fn(&Path) -> Result<Interpreter>,
) -> Option<Interpreter> {
    let likely =
        candidates.iter().filter(|candidate| candidate.claim.is_none_or(|claim| claim.covers(release)));
    let probed = likely.filter_map(|candidate| probe(&candidate.executable).ok());
    let mut unbuildable = None;
    for found in probed.filter(|found| release.covers(&found.release())) {
        if found.check_buildable().is_ok() {
            return Some(found);
        }
        unbuildable.get_or_insert(found);
    }
    unbuildable
}
