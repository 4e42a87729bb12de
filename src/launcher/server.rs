//! The run's side of the launcher: it hands out jobs, identifies compilers, and passes records on.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use super::identity::Identity;
use super::protocol::{Connection, Request, Settings};
use super::record::Record;
use crate::error::Result;
use crate::fingerprint::{VariableDigests, key};
use crate::system::jobs::Jobs;

/// Systems allow a socket's path about a hundred bytes.
const LONGEST_FOLDER: usize = 60;

/// Hears of every command of a build, from any thread.
pub trait Watcher: Sync {
    /// A compiler is about to run. An error stops it.
    fn begin(&self, record: &Record) -> Result<()>;

    /// `started` is `None` if the object came from the store.
    fn end(&self, record: Record, started: Option<Instant>, is_ok: bool);
}

/// Listens for the launchers of one cell's build.
pub struct Server {
    listener: UnixListener,
    /// Only this user may enter it.
    folder: tempfile::TempDir,
    /// By the key of a program and its environment.
    identities: Mutex<HashMap<String, Arc<OnceLock<Option<Identity>>>>>,
}

impl Server {
    pub fn bind() -> Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let parent = Some(std::env::temp_dir()).filter(|it| it.as_os_str().len() < LONGEST_FOLDER);
        let folder = (tempfile::Builder::new().prefix("whlfactory-"))
            .permissions(std::fs::Permissions::from_mode(0o700))
            .tempdir_in(parent.unwrap_or("/tmp".into()))?;
        Ok(Self {
            listener: UnixListener::bind(folder.path().join("socket"))?,
            folder,
            identities: Mutex::default(),
        })
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    /// Answers launchers while `build` runs.
    pub fn serve<T>(
        &self,
        settings: &Settings,
        jobs: &Jobs,
        watcher: &dyn Watcher,
        build: impl FnOnce() -> T,
    ) -> T {
        let (is_over, open) = (&AtomicBool::new(false), &Mutex::new(HashMap::new()));
        let open = || open.lock().expect("the map is whole");
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let streams = self.listener.incoming().take_while(|_| !is_over.load(Ordering::SeqCst));
                for (number, stream) in streams.flatten().enumerate() {
                    open().extend(stream.try_clone().map(|copy| (number, copy)));
                    scope.spawn(move || {
                        // A launcher that was killed has nothing more to say.
                        let _ = self.answer(Connection::new(stream), settings, jobs, watcher);
                        open().remove(&number);
                    });
                }
                // A failed build may leave compiles behind.
                open().values().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
            });
            let outcome = build();
            is_over.store(true, Ordering::SeqCst);
            // This wakes the listener.
            drop(UnixStream::connect(self.socket()));
            outcome
        })
    }

    fn answer(
        &self,
        mut launcher: Connection,
        settings: &Settings,
        jobs: &Jobs,
        watcher: &dyn Watcher,
    ) -> io::Result<()> {
        let (mut job, mut started) = (None, None);
        loop {
            match launcher.receive()? {
                Request::Settings => launcher.send(settings),
                Request::TakeJob => {
                    job.get_or_insert_with(|| jobs.take());
                    launcher.send(&())
                }
                Request::GiveJobBack => {
                    job = None;
                    launcher.send(&())
                }
                Request::Identify(program, variables) => launcher.send(&self.identify(&program, variables)),
                Request::Begin(record) => {
                    let refusal = watcher.begin(&record).err().map(|error| error.message);
                    started.get_or_insert_with(Instant::now);
                    launcher.send(&refusal)
                }
                Request::End { record, is_ok } => {
                    watcher.end(*record, started, is_ok);
                    return launcher.send(&());
                }
            }?;
        }
    }

    fn identify(&self, program: &Path, variables: BTreeMap<String, String>) -> Option<Identity> {
        let steady = variables.iter().filter(|(name, _)| !VariableDigests::matches("MAKE* MFLAGS", name));
        let name = key(&(program, VariableDigests::new(steady)));
        let answer = self.identities.lock().expect("the map is whole").entry(name).or_default().clone();
        answer.get_or_init(|| Identity::of(program, &variables)).clone()
    }
}
