//! The run's side of the launcher: it hands out jobs and memory, identifies compilers, and passes records on.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::costs::Costs;
use super::identity::Identity;
use super::lending::{BUILD, Parents};
use super::protocol::{Answer, Connection, Request, Settings};
use super::record::Record;
use crate::error::Result;
use crate::fingerprint::{VariableDigests, key};
use crate::system::files::remove_file;
use crate::system::jobs::{Jobs, Need, Permits};

/// Systems allow a socket's path about a hundred bytes.
const LONGEST_FOLDER: usize = 60;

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
    /// How many servers are at work, and how many have been.
    serving: AtomicUsize,
    served: AtomicU64,
    /// The time that launchers have spent on keys, in microseconds.
    keying: AtomicU64,
}

impl Budget {
    pub fn keying(&self) -> Duration {
        Duration::from_micros(self.keying.load(SeqCst))
    }
}

/// Listens for the launchers of one cell's build.
pub struct Server<'a> {
    /// Only this user may enter it.
    folder: tempfile::TempDir,
    jobs: &'a Jobs,
    budget: &'a Budget,
    /// Of the needs of the build that it serves now.
    group: AtomicU64,
    /// By the key of a program and its environment.
    identities: Mutex<HashMap<String, Arc<OnceLock<Option<Identity>>>>>,
}

/// The server's view of one launcher.
struct Client<'s, 'a> {
    server: &'s Server<'s>,
    parents: &'s Parents<'a>,
    watcher: &'s dyn Watcher,
    number: u64,
    /// Once it has asked for a job.
    parent: Option<u64>,
    permits: Permits<'a>,
    /// When it got the job in which it works out its key.
    keying_since: Option<Instant>,
    running: Option<Running>,
}

struct Running {
    record: Record,
    need: Need,
    since: Instant,
    kills: u32,
}

impl<'a> Server<'a> {
    pub fn new(jobs: &'a Jobs, budget: &'a Budget) -> Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let parent = Some(std::env::temp_dir()).filter(|it| it.as_os_str().len() < LONGEST_FOLDER);
        let folder = (tempfile::Builder::new().prefix("whlfactory-"))
            .permissions(std::fs::Permissions::from_mode(0o700))
            .tempdir_in(parent.unwrap_or("/tmp".into()))?;
        Ok(Self { folder, jobs, budget, group: AtomicU64::default(), identities: Mutex::default() })
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    /// Refuses the commands that have yet to start.
    pub fn stop(&self) {
        self.jobs.dismiss(self.group.load(SeqCst));
    }

    pub fn is_stopped(&self) -> bool {
        self.jobs.has_dismissed(self.group.load(SeqCst))
    }

    /// Answers launchers while `build` runs. They borrow the job that `permits` holds. At other times a launcher finds
    /// no socket, and runs its command as it is.
    pub fn serve<T>(
        &self,
        settings: &Settings,
        permits: &mut Permits,
        watcher: &dyn Watcher,
        build: impl FnOnce() -> T,
    ) -> Result<T> {
        let listener = UnixListener::bind(self.socket())?;
        let (is_over, open, parents) =
            (&AtomicBool::new(false), &Mutex::new(HashMap::new()), &Parents::default());
        let open = || open.lock().expect("the map is whole");
        self.group.store(self.budget.served.fetch_add(1, SeqCst) + 1, SeqCst);
        self.budget.serving.fetch_add(1, SeqCst);
        let jobs = permits.jobs();
        parents.add(BUILD, std::mem::replace(permits, jobs.none()));
        let outcome = std::thread::scope(|scope| {
            scope.spawn(move || {
                let streams = listener.incoming().take_while(|_| !is_over.load(SeqCst));
                for (stream, number) in streams.flatten().map(Arc::new).zip(BUILD + 1..) {
                    open().insert(number, stream.clone());
                    scope.spawn(move || {
                        let (permits, (parent, keying_since, running)) = (jobs.none(), Default::default());
                        let mut client = Client {
                            server: self,
                            parents,
                            watcher,
                            number,
                            parent,
                            permits,
                            keying_since,
                            running,
                        };
                        // A launcher that was killed has nothing more to say.
                        let _ = client.answer(Connection::new(stream), settings);
                        client.leave();
                        open().remove(&number);
                    });
                }
                // A failed build may leave compiles behind.
                open().values().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
            });
            let outcome = build();
            is_over.store(true, SeqCst);
            self.stop();
            // This wakes the listener.
            drop(UnixStream::connect(self.socket()));
            outcome
        });
        self.budget.serving.fetch_sub(1, SeqCst);
        parents.remove(BUILD).iter_mut().for_each(|held| permits.take_from(held));
        permits.wait_for(Need::FIRST);
        remove_file(&self.socket()).map(|()| outcome)
    }

    fn need(&self) -> Need {
        Need { group: self.group.load(SeqCst), ..Need::FIRST }
    }

    fn identify(&self, program: &Path, variables: BTreeMap<String, String>) -> Option<Identity> {
        let steady = variables.iter().filter(|(name, _)| !VariableDigests::matches("MAKE* MFLAGS", name));
        let name = key(&(program, VariableDigests::new(steady)));
        let answer = self.identities.lock().expect("the map is whole").entry(name).or_default().clone();
        answer.get_or_init(|| Identity::of(program, &variables)).clone()
    }
}

impl Client<'_, '_> {
    fn answer(&mut self, mut launcher: Connection, settings: &Settings) -> io::Result<()> {
        loop {
            let request = launcher.receive()?;
            if let Some(since) = self.keying_since.take_if(|_| !matches!(request, Request::Identify(..))) {
                self.server.budget.keying.fetch_add(since.elapsed().as_micros() as u64, SeqCst);
            }
            match request {
                Request::Settings => launcher.send(settings),
                Request::TakeJob { record, parent } => launcher.send(&self.take_job(&record, parent)),
                Request::GiveJobBack => {
                    self.permits.resize(0);
                    launcher.send(&())
                }
                Request::Identify(program, variables) => {
                    launcher.send(&self.server.identify(&program, variables))
                }
                Request::Begin { record, workers } => launcher.send(&self.begin(*record, workers)),
                Request::Killed { peak } => launcher.send(&self.begin_again(peak)),
                Request::End { record, is_ok, peak } => {
                    return launcher.send(&self.end(*record, is_ok, peak));
                }
            }?;
        }
    }

    fn take_job(&mut self, record: &Record, parent: Option<u64>) -> Answer<u64> {
        self.parent = Some(self.parents.lend(parent, &mut self.permits));
        // A lane keeps its last job until it has seen what it has to compile.
        if self.permits.count() == 0 {
            self.wait_for(Need { time: self.server.budget.costs.time(record), ..self.server.need() })?;
        }
        self.keying_since = Some(Instant::now());
        Ok(self.number)
    }

    fn begin(&mut self, record: Record, workers: usize) -> Answer<usize> {
        self.watcher.begin(&record).map_err(|error| error.message)?;
        if self.running.is_some() {
            return Ok(self.permits.count());
        }
        let Server { jobs, budget: Budget { costs, serving, .. }, .. } = self.server;
        // Other lanes are about to link too.
        let most = workers.min(jobs.limit() / serving.load(SeqCst).max(1)).max(1);
        let memory = if record.is_custom() { 0 } else { costs.memory(&record) };
        let need = Need { time: costs.time(&record), memory, most, ..self.server.need() };
        self.start(Running { record, need, since: Instant::now(), kills: 0 })
    }

    /// It gets half of the memory, and then all.
    fn begin_again(&mut self, peak: u64) -> Answer<usize> {
        let mut running = self.running.take().filter(|it| it.kills < 2).ok_or(TOO_LARGE)?;
        self.watcher.killed(&running.record);
        self.server.budget.costs.add(&running.record, running.since.elapsed(), peak * 2);
        running.kills += 1;
        let memory =
            if running.kills == 1 { (self.server.jobs.memory() / 2).max(peak * 2) } else { u64::MAX };
        self.start(Running { need: Need { memory, most: 1, ..running.need }, ..running })
    }

    fn start(&mut self, running: Running) -> Answer<usize> {
        self.parents.remove(self.number);
        let (count, jobs) = (self.wait_for(running.need)?, self.permits.jobs());
        // A shell command may run a build of its own.
        if running.record.words.is_empty() {
            self.parents.add(self.number, std::mem::replace(&mut self.permits, jobs.none()));
        }
        self.running = Some(Running { since: Instant::now(), ..running });
        Ok(count)
    }

    fn end(&mut self, record: Record, is_ok: bool, peak: u64) -> Answer<()> {
        let started = self.running.take().map(|running| running.since);
        if let Some(start) = started.filter(|_| is_ok && !record.is_custom()) {
            self.server.budget.costs.add(&record, start.elapsed(), peak);
        }
        let verdict = self.watcher.end(record, started, is_ok).map_err(|error| error.message);
        self.leave();
        verdict
    }

    fn leave(&mut self) {
        let none = self.permits.jobs().none();
        let own = std::mem::replace(&mut self.permits, none);
        let permits = self.parents.remove(self.number).unwrap_or(own);
        if let Some(parent) = self.parent.take() {
            self.parents.give_back(parent, permits, self.server.need());
        }
    }

    fn wait_for(&mut self, need: Need) -> Answer<usize> {
        self.permits.wait_for(need);
        Some(self.permits.count()).filter(|count| *count > 0).ok_or(NOT_STARTED.to_owned())
    }
}
