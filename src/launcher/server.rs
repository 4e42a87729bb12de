//! The run's side of the launcher: it asks for each command's jobs and memory, identifies compilers, and passes
//! records on.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread;
use std::time::Instant;

use super::costs::Costs;
use super::identity::Identity;
use super::protocol::{Answer, BuildContext, Connection, Request};
use super::record::Record;
use crate::error::{Error, Result};
use crate::fingerprint::{VariableDigests, key};
use crate::system::cancel::Cancellation;
use crate::system::jobs::{Holder, Jobs, Need, Permits};
use crate::system::socket::{Listener, Socket};

/// What a launcher says when it is turned away.
pub const NOT_STARTED: &str = "not started, since the build has failed";
const TOO_LARGE: &str =
    "the command was killed, most likely for want of memory, also with no other compile beside it";

/// Hears of every command of a build, from any thread.
pub trait Watcher: Sync {
    /// A command is about to run. An error stops it.
    fn begin(&self, record: &Record) -> Result<()>;

    /// `started` is `None` if the object came from the store. An error fails the command.
    fn end(&self, record: Record, started: Option<Instant>, is_ok: bool) -> Result<()>;

    /// The system has killed a command, which is to run again.
    fn killed(&self, _record: &Record) {}
}

/// What the servers of a run have in common, besides its jobs.
#[derive(Default)]
pub struct Budget {
    pub costs: Costs,
    /// How many servers are at work.
    serving: AtomicUsize,
}

/// Listens for the launchers of one cell's build.
pub struct Server<'a> {
    socket: Socket,
    jobs: &'a Jobs,
    budget: &'a Budget,
    /// The build that it serves now, or has served last.
    build: Mutex<Option<Holder>>,
    is_stopped: AtomicBool,
    /// By the key of a program and its environment.
    identities: Mutex<HashMap<String, Arc<OnceLock<Option<Identity>>>>>,
}

/// One call of `Server::serve`.
struct Service<'s> {
    server: &'s Server<'s>,
    context: &'s BuildContext,
    watcher: &'s dyn Watcher,
    listener: Listener,
    /// The parent of each command that no other command has started.
    build: Holder,
    /// That of the cell.
    cancellation: Cancellation,
    /// Why commands may have run that the watcher has not heard of.
    failure: OnceLock<Error>,
}

/// Ends a service on drop, and so also when its build panics.
struct Closing<'s>(&'s Service<'s>);

/// The server's view of one launcher.
struct Client<'s> {
    service: &'s Service<'s>,
    permits: Permits<'s>,
    running: Option<Running>,
}

struct Running {
    record: Record,
    need: Need,
    workers: usize,
    since: Instant,
    kills: u32,
}

impl<'a> Server<'a> {
    pub fn new(jobs: &'a Jobs, budget: &'a Budget) -> Result<Self> {
        Ok(Self {
            socket: Socket::new()?,
            jobs,
            budget,
            build: Mutex::default(),
            is_stopped: AtomicBool::new(false),
            identities: Mutex::default(),
        })
    }

    pub fn socket(&self) -> PathBuf {
        self.socket.path()
    }

    /// Refuses the commands that have yet to start.
    pub fn stop(&self) {
        self.is_stopped.store(true, SeqCst);
        if let Some(build) = *self.build.lock().expect("the name is whole") {
            self.jobs.refuse_commands_of(build);
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(SeqCst)
    }

    /// Answers launchers while `build` runs. They borrow the job that `permits` holds. At other times a launcher finds
    /// no socket, and runs its command as it is.
    ///
    /// It fails if a launcher may have done so during the build, so `Ok` means that `watcher` has heard of them all.
    pub fn serve<T>(
        &self,
        context: &BuildContext,
        permits: &mut Permits,
        watcher: &dyn Watcher,
        build: impl FnOnce() -> T,
    ) -> Result<T> {
        let listener = self.socket.listen()?;
        // The build has permits of its own, so that a refusal of its commands ends with it.
        let mut build_permits = self.jobs.none();
        build_permits.join(permits.holder(), permits.holder());
        *self.build.lock().expect("the name is whole") = Some(build_permits.holder());
        self.is_stopped.store(false, SeqCst);
        let service = Service {
            server: self,
            context,
            watcher,
            listener,
            build: build_permits.holder(),
            cancellation: Cancellation::current(),
            failure: OnceLock::new(),
        };

        self.budget.serving.fetch_add(1, SeqCst);
        let outcome = thread::scope(|scope| {
            scope.spawn(|| service.accept_all(scope));
            let _closing = Closing(&service);
            build()
        });
        self.budget.serving.fetch_sub(1, SeqCst);
        build_permits.leave();
        service.check_whole()?;
        Ok(outcome)
    }

    fn identify(&self, program: &Path, variables: BTreeMap<String, String>) -> Option<Identity> {
        let steady = variables.iter().filter(|(name, _)| !VariableDigests::matches("MAKE* MFLAGS", name));
        let name = key(&(program, VariableDigests::new(steady)));
        let answer = self.identities.lock().expect("the map is whole").entry(name).or_default().clone();
        answer.get_or_init(|| Identity::of(program, &variables)).clone()
    }
}

impl Service<'_> {
    /// Gives each launcher a thread, until the build is over.
    fn accept_all<'scope>(&'scope self, scope: &'scope thread::Scope<'scope, '_>) {
        let mut open: Vec<Weak<UnixStream>> = Vec::new();
        while let Some(accepted) = self.listener.accept().transpose() {
            let attended = accepted.and_then(|stream| {
                let stream = Arc::new(stream);
                open.retain(|earlier| earlier.strong_count() > 0);
                open.push(Arc::downgrade(&stream));
                thread::Builder::new().spawn_scoped(scope, || self.attend(Connection::new(stream)))
            });
            if let Err(error) = attended {
                self.fail(
                    Error::step(format!("cannot answer the build's commands: {error}"))
                        .hint("raise the limits on open files and on processes, or lower --jobs"),
                );
                // A launcher that nobody answers would wait for ever, and the build with it.
                self.cancellation.stop_programs();
                break;
            }
        }
        // A failed build may leave compiles behind.
        for stream in open.iter().filter_map(Weak::upgrade) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    fn attend(&self, launcher: Connection) {
        self.cancellation.adopt();
        let mut client = Client { service: self, permits: self.server.jobs.none(), running: None };
        if client.answer(launcher).is_err() {
            // A launcher that was killed has nothing more to say.
            client.permits.leave();
        }
    }

    /// Fails if a command may have run without the server's knowing.
    fn check_whole(&self) -> Result<()> {
        if !self.listener.is_reachable() {
            self.fail(
                Error::step(
                    "whlfactory's socket was deleted during the build, so it may have missed commands",
                )
                .detail(self.server.socket().display().to_string())
                .hint("set TMPDIR to a folder that neither the build nor a cleaner empties"),
            );
        }
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    fn fail(&self, error: Error) {
        self.failure.get_or_init(|| error);
        self.server.stop();
    }
}

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.server.stop();
        self.0.listener.stop();
    }
}

impl Client<'_> {
    fn answer(&mut self, mut launcher: Connection) -> io::Result<()> {
        let Service { server, context, .. } = self.service;
        loop {
            match launcher.receive()? {
                Request::Settings => launcher.send(context),
                Request::TakeJob { record, parent } => launcher.send(&self.take_job(&record, parent)),
                Request::GiveJobBack => {
                    self.permits.resize(0);
                    launcher.send(&())
                }
                Request::Identify(program, variables) => launcher.send(&server.identify(&program, variables)),
                Request::Begin { record, workers } => launcher.send(&self.begin(*record, workers)),
                Request::Killed { peak } => launcher.send(&self.begin_again(peak)),
                Request::End { record, is_ok, peak } => {
                    return launcher.send(&self.end(*record, is_ok, peak));
                }
            }?;
        }
    }

    fn take_job(&mut self, record: &Record, parent: Option<u64>) -> Answer<u64> {
        let Service { server, build, .. } = *self.service;
        // A lane keeps its last job until it has seen what it has to compile.
        let has_job = self.permits.join(build, parent.map_or(build, Holder));
        if !has_job {
            self.wait_for(Need { time: server.budget.costs.time(record), ..Need::FIRST })?;
        }
        Ok(self.permits.holder().0)
    }

    fn begin(&mut self, record: Record, workers: usize) -> Answer<usize> {
        self.service.watcher.begin(&record).map_err(|error| error.message)?;
        if let Some(running) = &self.running {
            return Ok(running.workers);
        }
        let Server { jobs, budget: Budget { costs, serving, .. }, .. } = self.service.server;
        // Other lanes are about to link too.
        let lanes_share = jobs.limit() / serving.load(SeqCst).max(1);
        let most = workers.min(lanes_share).max(1);
        let memory = if record.is_custom() { 0 } else { costs.memory(&record) };
        let need = Need { time: costs.time(&record), memory, least: 1, most };
        self.start(record, need, 0)
    }

    /// A command that was killed gets half of the memory, and then all.
    fn begin_again(&mut self, peak: u64) -> Answer<usize> {
        let Service { server, watcher, .. } = self.service;
        let killed = self.running.take().filter(|running| running.kills < 2).ok_or(TOO_LARGE)?;
        watcher.killed(&killed.record);
        server.budget.costs.add(&killed.record, killed.since.elapsed(), peak * 2);
        let memory = if killed.kills == 0 { (server.jobs.memory() / 2).max(peak * 2) } else { u64::MAX };
        self.start(killed.record, Need { memory, most: 1, ..killed.need }, killed.kills + 1)
    }

    fn start(&mut self, record: Record, need: Need, kills: u32) -> Answer<usize> {
        let workers = self.wait_for(need)?;
        self.running = Some(Running { record, need, workers, since: Instant::now(), kills });
        Ok(workers)
    }

    fn end(&mut self, record: Record, is_ok: bool, peak: u64) -> Answer<()> {
        let Service { server, watcher, .. } = self.service;
        let started = self.running.take().map(|running| running.since);
        if is_ok
            && !record.is_custom()
            && !record.is_cached
            && let Some(start) = started
        {
            server.budget.costs.add(&record, start.elapsed(), peak);
        }
        // Once the socket is gone, new commands would run outside the budget. A failed command ends the build first.
        let verdict = watcher.end(record, started, is_ok).and(self.service.check_whole());
        self.permits.leave();
        verdict.map_err(|error| error.message)
    }

    fn wait_for(&mut self, need: Need) -> Answer<usize> {
        match self.permits.wait_for(need) {
            0 => Err(NOT_STARTED.to_owned()),
            jobs => Ok(jobs),
        }
    }
}
