//! One cell's build under the launcher. Each compile is shown to the guard before it runs.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::zip;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use regex::bytes::regex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::backend::built::{PythonUse, Ran, Served};
use crate::backend::cell::CellBuild;
use crate::error::{Error, Kind, Result};
use crate::guard::{self, Cause, Compile, Content, SharedContent};
use crate::launcher::{BuildContext, Places, Record, Server, Sharing, Watcher, looks_like_binding};
use crate::system::files::name_of;
use crate::system::jobs::Permits;
use crate::system::limits::TEXT_FILE;
use crate::system::stamp::Stamp;

/// How many commands all lanes together may start beyond their jobs. Each costs the run a thread and a socket.
pub const MOST_WAITING: usize = 400;

const WHAT_IS_SHARED: &str = "docs/sharing.md lists what can be shared; whatever is in doubt is compiled";

/// What a backend tells the launcher of its way of building.
pub struct Setup<'a> {
    pub places: Places,
    pub architectures: Vec<String>,
    pub has_pythons_options: bool,
    /// A digest of all that an unknown launcher may read. Empty if there is none.
    pub wrapper_inputs: String,
    /// The definition of `Py_LIMITED_API` for each compile that has none.
    pub limited_api: Option<String>,
    /// Whether a tree keeps its objects for the next cell. The backend then tells the guard of those that are not
    /// shared, since it knows why they compile again.
    pub keeps_objects: bool,
    /// Whether a failed command is the end of the build, so that those which wait need not start.
    pub stops_at_failure: bool,
    /// The user's own file for one that is compiled.
    pub original: Box<dyn Fn(&Path) -> PathBuf + Sync + 'a>,
}

/// The launcher's server for one cell, and what it has seen.
pub struct Session<'a> {
    cell: &'a CellBuild<'a>,
    pub server: Server<'a>,
    context: BuildContext,
    setup: Setup<'a>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    ran: Vec<Ran>,
    /// The compiles that have begun and not ended, by their output.
    running: BTreeMap<PathBuf, Vec<Compile>>,
    /// Those that have given an object, by its path.
    served: BTreeMap<PathBuf, Served>,
    /// The output of each of the build's own commands, as that command left it.
    outputs: BTreeMap<PathBuf, Stamp>,
    /// The files that the compiles of custom commands have read.
    read_by_nested: BTreeSet<PathBuf>,
    /// Once one command is stopped, all are.
    refusal: Option<Error>,
    /// Whether commands are only being shown to the guard.
    is_survey: bool,
}

/// Shows each command to the session, and then to the backend's own watcher.
struct Watchers<'a> {
    session: &'a Session<'a>,
    backend: Option<&'a dyn Watcher>,
}

impl<'a> Session<'a> {
    pub fn new(cell: &'a CellBuild<'a>, setup: Setup<'a>) -> Result<Self> {
        let stores = &cell.services.sharing.stores;
        allow_open_files(cell.position.lanes * (cell.services.jobs.limit() + 1) + MOST_WAITING);
        cell.enter_history();
        Ok(Self {
            cell,
            server: Server::new(cell.services.jobs, &stores.budget)?,
            context: BuildContext {
                store: stores.store(&cell.flavour.id)?,
                tree: cell.tree.work.to_string_lossy().into_owned(),
                places: setup.places.clone(),
                architectures: setup.architectures.clone(),
                has_pythons_options: setup.has_pythons_options,
                wrapper_inputs: setup.wrapper_inputs.clone(),
                limited_api: setup.limited_api.clone(),
                has_debug_symbols: cell.flavour.has_debug_symbols,
            },
            setup,
            seen: Mutex::default(),
        })
    }

    /// Runs `build`. The error is why a command was refused, which the build may have passed over.
    pub fn serve<T>(
        &self,
        permits: &mut Permits,
        watcher: Option<&dyn Watcher>,
        build: impl FnOnce() -> T,
    ) -> Result<T> {
        let watchers = Watchers { session: self, backend: watcher };
        let outcome = self.server.serve(&self.context, permits, &watchers, build)?;
        self.seen().refusal.clone().map_or(Ok(outcome), Err)
    }

    /// Call after the guard has refused a compile, to learn of all the others that it would. No command of `build`
    /// runs, so it must go on after a failure. Returns the whole refusal.
    pub fn survey(&self, permits: &mut Permits, refusal: Error, build: impl FnOnce()) -> Error {
        // In a side lane, the cell starts again in any case.
        if refusal.kind != Kind::Guard || self.cell.tree.is_side() {
            return refusal;
        }
        self.seen().is_survey = true;
        // Its outcome is the first refusal again.
        let _ = self.serve(permits, None, build);
        let verdict = self.cell.services.sharing.history().check(self.cell.position.order, self.cell.policy);
        verdict.err().unwrap_or(refusal)
    }

    /// How many sources the flavour's cells have compiled so far.
    pub fn known_sources(&self) -> usize {
        self.cell.services.sharing.history().source_count(&self.cell.flavour.id)
    }

    /// How long a source's compile last took, without any wait.
    pub fn took(&self, source: &Path) -> Option<Duration> {
        let name = self.setup.places.maps([].into_iter()).apply(&source.to_string_lossy());
        self.cell.services.sharing.stores.budget.costs.took(&name)
    }

    /// The compiles that the guard has been shown and that have given an object, by its path.
    pub fn served(&self) -> BTreeMap<PathBuf, Served> {
        self.seen().served.clone()
    }

    /// Whether a file is still as its command left it.
    pub fn is_untouched(&self, output: &Path) -> bool {
        self.seen().outputs.get(output).is_some_and(|stamp| Stamp::of(output) == Some(*stamp))
    }

    /// The files that the compiles of custom commands have read.
    pub fn read_by_nested(&self) -> BTreeSet<PathBuf> {
        self.seen().read_by_nested.clone()
    }

    /// Call after a build that has succeeded, and has used the objects with these keys. Returns the commands that ran.
    pub fn finish(self, keys: &[&String]) -> Result<Vec<Ran>> {
        let Self { cell, seen, .. } = self;
        cell.leave_history()?;
        cell.services.sharing.stores.keep(&cell.flavour.id, &cell.interpreter.name(), keys)?;
        Ok(seen.into_inner().expect("the session is whole").ran)
    }

    /// A side lane compiles nothing that the flavour's own tree would not have to, or would compile otherwise.
    fn check_lane(&self, record: &Record) -> Result<()> {
        let Some(source) = record.sources.first() else { return Ok(()) };
        // Otherwise it is often a test, which no wheel gets. Staging decides, when it knows what ships.
        let must_be_alike =
            || self.setup.keeps_objects || self.cell.policy.core.is_match((self.setup.original)(source));
        if record.names_tree && must_be_alike() {
            return self.cell.refuse_side_lane(|| format!("{} holds the path of its tree", name_of(source)));
        }
        if let Sharing::Unshared(reason) = &record.sharing
            && self.cell.tree.is_side()
            && self.setup.keeps_objects
            && !record.is_nested
        {
            let is_binding = record.way_to_python.is_some() || looks_like_binding(source);
            if !is_binding || self.cell.policy.core.is_match(source) {
                return self
                    .cell
                    .refuse_side_lane(|| format!("lanes cannot share {}: {reason}", name_of(source)));
            }
        }
        Ok(())
    }

    /// The guard's records of a command: one for each source. It does not judge crates.
    fn compiles(&self, record: &Record) -> Vec<Compile> {
        if record.is_crate {
            return Vec::new();
        }
        let sharing = self.cell.services.sharing;
        let is_backends = self.setup.keeps_objects && !record.is_nested;
        let mut compiles = Vec::new();
        for (compiled, name) in zip(&record.sources, &record.neutral_sources) {
            let source = (self.setup.original)(compiled);
            let (key, content) = match &record.sharing {
                // It will fail.
                Sharing::Broken => continue,
                Sharing::Unshared(_) if is_backends => continue,
                // It looks like one of setup.py's trials.
                Sharing::Unshared(_) if record.links && !source.exists() => continue,
                Sharing::Unshared(reason) => {
                    let cause = Cause::reported(format!("they cannot be shared: {reason}"), WHAT_IS_SHARED);
                    (sharing.unique_key(), Content::Unshared(cause))
                }
                Sharing::Shared(parts) => {
                    let content = SharedContent {
                        compiler: parts.compiler.clone(),
                        options: parts.options.clone(),
                        macros: parts.macros.clone(),
                        checksums: parts.checksums.clone(),
                    };
                    (parts.key.clone(), Content::Shared(content))
                }
            };
            let are_headers_known = !record.read.is_empty();
            compiles.push(Compile {
                source: guard::source_of(self.cell.policy, &source, record.read.iter().map(PathBuf::as_path)),
                name: name.clone(),
                output: record.neutral_output.clone(),
                key,
                is_lasting: matches!(content, Content::Shared(_)) && self.setup.wrapper_inputs.is_empty(),
                content,
                uses_python: record.way_to_python.is_some()
                    || (!are_headers_known && looks_like_binding(compiled)),
                way_to_python: record.way_to_python.clone().unwrap_or_default(),
                are_headers_known,
                took: sharing.stores.budget.costs.took(name).unwrap_or_default(),
            });
        }
        compiles
    }

    /// Shows the guard a command that is about to run.
    fn judge(&self, record: &Record) -> Result<()> {
        let compiles = self.compiles(record);
        // A custom command may have the same output as a compile that it starts.
        if !compiles.is_empty() {
            self.seen().running.insert(record.output.clone(), compiles.clone());
        }
        let mut history = self.cell.services.sharing.history();
        for compile in &compiles {
            history.mark_new(&compile.key);
            history.add(self.cell.position.order, compile);
        }
        for compile in &compiles {
            history.check_source(self.cell.position.order, &compile.name, self.cell.policy)?;
        }
        Ok(())
    }

    /// Notes the object of a command that has succeeded. It `has_run`, or has got a stored object.
    fn note_object(&self, record: &Record, has_run: bool) {
        let sharing = self.cell.services.sharing;
        let begun = self.seen().running.remove(&record.output);
        for compile in begun.unwrap_or_else(|| self.compiles(record)) {
            sharing.history().add(self.cell.position.order, &compile);
            let served = Served { compile: compile.for_storage(), stored_as: record.stored_as.clone() };
            if has_run {
                sharing.add_compiled(served.key(), self.cell.position.order, record.is_cached);
            }
            self.seen().served.insert(record.output.clone(), served);
        }
        if record.is_crate
            && has_run
            && let Some(key) = &record.stored_as
        {
            sharing.add_compiled(key, self.cell.position.order, false);
        }
        if record.is_nested {
            self.seen().read_by_nested.extend(record.read.iter().chain(&record.sources).cloned());
        } else if let Some(stamp) = Stamp::of(&record.output) {
            self.seen().outputs.insert(record.output.clone(), stamp);
        }
    }

    /// Asks for a `verdict`, unless a command has been refused already. The first refusal stops the server, and stands.
    fn refusing(&self, verdict: impl FnOnce() -> Result<()>) -> Result<()> {
        let earlier = self.seen().refusal.clone();
        let Some(error) = earlier.or_else(|| verdict().err()) else { return Ok(()) };
        self.server.stop();
        Err(self.seen().refusal.get_or_insert(error).clone())
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().expect("the session is whole")
    }
}

impl Watcher for Watchers<'_> {
    fn begin(&self, record: &Record) -> Result<()> {
        let session = self.session;
        if session.seen().is_survey {
            return session.judge(record).and(Err(Error::guard("the build has been refused")));
        }
        session.refusing(|| {
            session.check_lane(record)?;
            if let Some(backend) = self.backend {
                backend.begin(record)?;
            }
            session.judge(record)
        })
    }

    fn end(&self, record: Record, started: Option<Instant>, is_ok: bool) -> Result<()> {
        let session = self.session;
        if is_ok {
            session.note_object(&record, started.is_some());
        } else if !record.is_nested && session.setup.stops_at_failure {
            session.server.stop();
        }
        // A link is part of a shell command, which has its own record.
        let is_inner_link = record.is_nested && record.links;
        if let Some(start) = started
            && !is_inner_link
        {
            let file = record
                .sources
                .first()
                .map_or(record.output.clone(), |source| (session.setup.original)(source));
            let is_compile = !record.sources.is_empty();
            session.seen().ran.push(Ran {
                file,
                is_compile,
                python_use: python_use(&record),
                took: start.elapsed(),
            });
        }
        let verdict =
            if record.names_tree { session.refusing(|| session.check_lane(&record)) } else { Ok(()) };
        if let Some(backend) = self.backend {
            backend.end(record, started, is_ok)?;
        }
        verdict
    }

    fn killed(&self, record: &Record) {
        let cell = self.session.cell;
        let file = name_of(record.sources.first().unwrap_or(&record.output));
        let note =
            format!("{}: the command for {file} was killed, so it runs again with fewer beside it", cell.id);
        cell.log.line(&note);
        cell.log.observer.note(&note);
    }
}

/// Why a command must run for each interpreter, if it must.
fn python_use(record: &Record) -> PythonUse {
    if record.is_crate {
        let is_pyo3 = |word: &String| word.starts_with("pyo3");
        return if record.words.iter().any(is_pyo3) { PythonUse::Binding } else { PythonUse::None };
    }
    let Some((way, source)) = record.way_to_python.as_ref().zip(record.sources.first()) else {
        return PythonUse::None;
    };
    let signs = regex!(r"\b_?Py[A-Z_]|\b(?:py|nb)::|Python\.h|pybind11|PYBIND11|nanobind|NB_MODULE");
    let seems_core = || TEXT_FILE.read(source).is_ok_and(|text| !signs.is_match(&text));
    match &way[..] {
        [header, _, ..] if seems_core() => PythonUse::Through(header.clone()),
        _ => PythonUse::Binding,
    }
}

/// Makes room for so many sockets beside the run's own files.
fn allow_open_files(sockets: usize) {
    let limit = getrlimit(Resource::Nofile);
    let wanted = sockets as u64 + 512;
    if limit.current.is_some_and(|current| current < wanted) {
        // The hard limit is far higher on all usual systems.
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit { current: Some(wanted.min(limit.maximum.unwrap_or(wanted))), ..limit },
        );
    }
}
