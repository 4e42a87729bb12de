//! One cell's build under the launcher. Each compile is shown to the guard before it runs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::recompiles::Builder;
use crate::backend::built::Ran;
use crate::backend::cell::CellBuild;
use crate::error::{Error, Result};
use crate::launcher::{Places, Record, Server, Settings, Sharing, Watcher, looks_like_binding};
use crate::system::files::name_of;
use crate::system::jobs::Permits;

/// How many commands all lanes together may start beyond their jobs. Each costs the run a thread and a socket.
pub const MOST_WAITING: usize = 400;

/// What a backend tells the launcher of its way of building.
pub struct Setup<'a> {
    pub places: Places,
    pub architectures: Vec<String>,
    pub has_pythons_options: bool,
    pub wrapper_inputs: String,
    /// Whether a tree keeps its objects for the next cell, under a guard of its own.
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
    settings: Settings,
    setup: Setup<'a>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    ran: Vec<Ran>,
    stored: BTreeMap<PathBuf, String>,
    /// Once one command is stopped, all are.
    refusal: Option<Error>,
}

/// The session's own watching, and then the backend's.
struct Both<'a>(&'a Session<'a>, Option<&'a dyn Watcher>);

impl<'a> Session<'a> {
    pub fn new(cell: &'a CellBuild<'a>, setup: Setup<'a>) -> Result<Self> {
        let sharing = cell.services.sharing;
        allow_open_files(cell.lanes * (cell.services.jobs.limit() + 1) + MOST_WAITING);
        let (store, tree) = (sharing.store(cell.flavour)?, cell.tree.work.to_string_lossy().into_owned());
        let builder = Builder {
            python: cell.interpreter.name(),
            source: cell.source.to_owned(),
            project: cell.history.project.digest.clone(),
            is_judged: !setup.keeps_objects || cell.tree.is_side() && !cell.history.is_later,
            has_ended: false,
        };
        sharing.compiles(cell.flavour).enter(cell.order, builder);
        Ok(Self {
            cell,
            server: Server::new(cell.services.jobs, &sharing.budget)?,
            settings: Settings {
                store,
                tree,
                places: setup.places.clone(),
                architectures: setup.architectures.clone(),
                has_pythons_options: setup.has_pythons_options,
                wrapper_inputs: setup.wrapper_inputs.clone(),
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
        let outcome = self.server.serve(&self.settings, permits, &Both(self, watcher), build)?;
        self.seen().refusal.clone().map_or(Ok(outcome), Err)
    }

    /// How many sources the flavour's cells have compiled so far.
    pub fn known_sources(&self) -> usize {
        self.cell.services.sharing.compiles(self.cell.flavour).source_count()
    }

    /// How long a source's compile last took, without any wait.
    pub fn took(&self, source: &Path) -> Option<Duration> {
        self.cell.services.sharing.budget.costs.took(&source.to_string_lossy())
    }

    /// The keys of the objects that the store has, by the file that each was written to.
    pub fn stored(&self) -> BTreeMap<PathBuf, String> {
        self.seen().stored.clone()
    }

    /// Call after a build that has succeeded, and has used the objects with these keys. Returns the commands that ran.
    pub fn finish(self, keys: &[&String]) -> Result<Vec<Ran>> {
        let Self { cell, seen, .. } = self;
        cell.services.sharing.compiles(cell.flavour).leave(cell.order);
        cell.services.sharing.keep(cell.flavour, &cell.interpreter.name(), keys)?;
        Ok(seen.into_inner().expect("the session is whole").ran)
    }

    /// A side lane compiles nothing that the flavour's own tree would not have to, or would compile otherwise.
    fn check_lane(&self, record: &Record) -> Result<()> {
        let Some(source) = record.sources.first().filter(|_| self.cell.tree.is_side()) else { return Ok(()) };
        let may_be_kept =
            || self.setup.keeps_objects && record.way_to_python.is_none() && !looks_like_binding(source);
        let reason = match &record.sharing {
            _ if record.names_tree => format!("{} holds the path of its tree", name_of(source)),
            Sharing::Unshared(reason) if may_be_kept() => {
                format!("lanes cannot share {}: {reason}", name_of(source))
            }
            _ => return Ok(()),
        };
        self.cell.refuse_side_lane(|| reason)
    }

    fn judge(&self, record: &Record, will_run: bool) -> Result<()> {
        let Self { cell, .. } = self;
        if record.is_nested && self.setup.keeps_objects {
            return Ok(());
        }
        let (sharing, sources) =
            (cell.services.sharing, record.sources.iter().map(|it| (self.setup.original)(it)));
        let took = |name: &str| sharing.budget.costs.took(name).unwrap_or_default();
        sharing.compiles(cell.flavour).add(cell.order, record, sources.collect(), will_run, cell.policy, took)
    }

    fn refusing(&self, verdict: impl FnOnce() -> Result<()>) -> Result<()> {
        let earlier = self.seen().refusal.clone();
        earlier.map_or_else(verdict, Err).map_err(|error| {
            self.server.stop();
            self.seen().refusal.get_or_insert(error).clone()
        })
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().expect("the session is whole")
    }
}

impl Watcher for Both<'_> {
    fn begin(&self, record: &Record) -> Result<()> {
        let Self(session, backend) = self;
        session.refusing(|| {
            session.check_lane(record)?;
            backend.map_or(Ok(()), |it| it.begin(record))?;
            session.judge(record, true)
        })
    }

    fn end(&self, record: Record, started: Option<Instant>, is_ok: bool) -> Result<()> {
        let Self(session @ Session { cell, .. }, backend) = self;
        if !is_ok && !record.is_nested && session.setup.stops_at_failure {
            session.server.stop();
        }
        if let Some(key) = &record.stored_as {
            session.seen().stored.insert(record.output.clone(), key.clone());
            match started {
                Some(_) => cell.services.sharing.add_new(key, cell.order),
                None => session.judge(&record, false)?,
            }
        }
        // A link is part of a shell command, which has its own record.
        if let Some(start) = started.filter(|_| !(record.is_nested && record.links)) {
            let file =
                record.sources.first().map_or(record.output.clone(), |it| (session.setup.original)(it));
            let is_compile = !record.sources.is_empty();
            session.seen().ran.push(Ran { file, is_compile, took: start.elapsed() });
        }
        let verdict =
            if record.names_tree { session.refusing(|| session.check_lane(&record)) } else { Ok(()) };
        backend.map_or(Ok(()), |it| it.end(record, started, is_ok)).and(verdict)
    }

    fn killed(&self, record: &Record) {
        let (cell, file) = (self.0.cell, name_of(record.sources.first().unwrap_or(&record.output)));
        let note =
            format!("{}: the command for {file} was killed, so it runs again with fewer beside it", cell.id);
        cell.log.line(&note);
        cell.log.observer.note(&note);
    }
}

/// Makes room for so many sockets beside the run's own files.
fn allow_open_files(sockets: usize) {
    let (limit, wanted) = (getrlimit(Resource::Nofile), sockets as u64 + 512);
    if limit.current.is_some_and(|current| current < wanted) {
        // The hard limit is far higher on all usual systems.
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit { current: Some(wanted.min(limit.maximum.unwrap_or(wanted))), ..limit },
        );
    }
}
