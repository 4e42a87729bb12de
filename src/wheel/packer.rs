//! Hashes each file and compresses each content once per run, on the cores that the build leaves idle.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use sha2::{Digest as _, Sha256};

use super::cache::{Cache, continue_crc};
use super::compression::{CHUNK, Compression};
use super::digests::{self, Memo};
use super::input::{FileState, Input};
use super::stream::{Blob, Digest, Shared, Step, Stream};
use crate::error::{Error, Result};
use crate::system::jobs::{Jobs, Permits};
use crate::system::process::check_interrupt;

/// A borrowed permit is given back after the step that ends this long after it was taken.
const TURN: Duration = Duration::from_millis(10);
/// How long a thread sleeps when it has no permit, or nothing to do with it.
const PAUSE: Duration = Duration::from_millis(2);
/// Bounds memory: each thread holds a few chunks.
const MOST_THREADS: usize = 32;

/// Compresses files for all of a run's archives, each distinct content once.
pub struct Packer<'a> {
    jobs: &'a Jobs,
    pub(super) shared: Shared,
    pub(super) epoch: Option<i64>,
    hashings: Mutex<HashMap<FileState, Arc<Hashing>>>,
    streams: Mutex<HashMap<Digest, Arc<Stream>>>,
}

/// The hashing of one input, which finds the stream of its content.
#[derive(Default)]
struct Hashing {
    /// The hashes so far, and how many bytes they cover.
    hashes: Mutex<(Sha256, u32, u64)>,
    memo: OnceLock<Option<Memo>>,
    stream: OnceLock<Arc<Stream>>,
}

/// One input, with its compressed bytes once they are ready.
pub(super) struct Item {
    pub input: Input,
    hashing: Arc<Hashing>,
    pub blob: OnceLock<Blob>,
    /// How many of its bytes have been reported as compressed.
    reported: AtomicU64,
}

impl Item {
    pub fn blob(&self) -> &Blob {
        self.blob.get().expect("it has been compressed")
    }
}

impl<'a> Packer<'a> {
    /// `cache_limit` is in bytes. `epoch` is the time of every member, in seconds since 1970.
    pub fn new(
        cache_dir: &Path,
        cache_limit: u64,
        compression: Compression,
        epoch: Option<i64>,
        jobs: &'a Jobs,
    ) -> Result<Self> {
        let cache = Cache::open(cache_dir, cache_limit).map_err(|error| {
            let error = error.context("cannot use the cache of compressed files").into_input();
            error.hint("set WHLFACTORY_CACHE_DIR to a folder that you can write to, on a disk with room")
        })?;
        digests::trim(&cache.digests());
        let window = 2 * jobs.limit().min(MOST_THREADS) as u64;
        let shared = Shared { cache, compression, window };
        Ok(Self { jobs, shared, epoch, hashings: Mutex::default(), streams: Mutex::default() })
    }

    /// Compresses files ahead of need, until they are done or `stop` is set. The caller holds no permit.
    pub fn warm(&self, files: &[PathBuf], stop: &AtomicBool) -> Result<()> {
        let items: Vec<Item> =
            files.iter().map(|path| Ok(self.item(Input::file(path)?))).collect::<Result<_>>()?;
        self.compress(items.iter().collect(), false, stop, &|_| {})
    }

    pub(super) fn item(&self, input: Input) -> Item {
        let hashing = match input.settled_state() {
            Some(state) => self.hashings.lock().expect("the map is whole").entry(state).or_default().clone(),
            None => Arc::default(),
        };
        Item { input, hashing, blob: OnceLock::new(), reported: AtomicU64::new(0) }
    }

    /// Gives each item its blob. The caller holds a permit.
    pub(super) fn compress_all(&self, items: Vec<&Item>) -> Result<()> {
        self.compress(items, true, &false.into(), &|_| {})
    }

    /// Gives each item its blob, unless stopped. `advance` gets the number of bytes done since its last call.
    pub(super) fn compress(
        &self,
        mut items: Vec<&Item>,
        has_permit: bool,
        stop: &AtomicBool,
        advance: &(dyn Fn(u64) + Sync),
    ) -> Result<()> {
        items.retain(|item| item.blob.get().is_none());
        // Hashing a file takes one thread, so the largest must start while there is other work.
        items.sort_by_key(|item| std::cmp::Reverse(item.input.size()));
        let chunks: u64 = items.iter().map(|item| item.input.size() / CHUNK + 1).sum();
        let threads = self.jobs.limit().min(MOST_THREADS).min(chunks as usize);
        let batch =
            Batch { packer: self, items, next: AtomicUsize::new(0), stop, end: OnceLock::new(), advance };
        thread::scope(|scope| {
            for _ in 1..threads {
                scope.spawn(|| batch.work(false));
            }
            batch.work(has_permit);
        });
        batch.end.into_inner().unwrap_or(Ok(()))
    }

    fn step(&self, item: &Item) -> Result<Step> {
        if let Some(stream) = item.hashing.stream.get() {
            // If the digest was not the file's, it must not be used again.
            let forget = |_: &Error| item.hashing.memo.get().into_iter().flatten().for_each(Memo::forget);
            return stream.step(&item.input, &self.shared).inspect_err(forget);
        }
        let Ok(mut hashes) = item.hashing.hashes.try_lock() else { return Ok(Step::Busy) };
        let (sha256, crc, size) = &mut *hashes;
        let memo = item.hashing.memo.get_or_init(|| Memo::of(&item.input, &self.shared.cache.digests()));
        let mut digest = memo.as_ref().filter(|_| *size == 0).and_then(Memo::recall);
        if digest.is_none() {
            let piece = item.input.read(*size, item.input.size().min(*size + CHUNK))?;
            sha256.update(&piece);
            *crc = continue_crc(*crc, &piece);
            *size += piece.len() as u64;
            let whole = || Digest { sha256: sha256.clone().finalize().into(), crc: *crc, size: *size };
            digest = (*size == item.input.size()).then(whole);
            memo.iter().zip(&digest).for_each(|(memo, digest)| memo.remember(digest));
        }
        if let Some(digest) = digest {
            let mut streams = self.streams.lock().expect("the map is whole");
            let stream = streams.entry(digest).or_insert_with(|| Arc::new(Stream::new(digest)));
            item.hashing.stream.get_or_init(|| stream.clone());
        }
        Ok(Step::Advanced(0))
    }
}

/// Items that several threads work through.
struct Batch<'a> {
    packer: &'a Packer<'a>,
    items: Vec<&'a Item>,
    next: AtomicUsize,
    stop: &'a AtomicBool,
    /// Set by the first thread to fail, or to see everything done.
    end: OnceLock<Result<()>>,
    advance: &'a (dyn Fn(u64) + Sync),
}

impl Batch<'_> {
    /// First takes items that no thread has, then helps with each that is unfinished.
    fn work(&self, has_permit: bool) {
        let mut turn = Turn { jobs: self.packer.jobs, has_permit, borrowed: None };
        let mut all = || {
            while let Some(item) = self.items.get(self.next.fetch_add(1, Relaxed)) {
                self.drive(item, &mut turn, false)?;
            }
            self.items.iter().try_for_each(|item| self.drive(item, &mut turn, true))
        };
        let outcome: Result<()> = all();
        self.end.get_or_init(|| outcome);
    }

    fn drive(&self, item: &Item, turn: &mut Turn, wait: bool) -> Result<()> {
        while item.blob.get().is_none() && self.end.get().is_none() && !self.stop.load(Relaxed) {
            check_interrupt()?;
            if !turn.may_work() {
                thread::sleep(PAUSE);
                continue;
            }
            match self.packer.step(item)? {
                Step::Advanced(bytes) => self.report(item, bytes),
                Step::Done(blob) => self.report(item, item.blob.get_or_init(|| blob).digest.size),
                Step::Busy if wait => {
                    turn.borrowed = None;
                    thread::sleep(PAUSE);
                }
                Step::Busy => break,
            }
        }
        Ok(())
    }

    fn report(&self, item: &Item, bytes: u64) {
        let before = item.reported.fetch_max(bytes, Relaxed);
        if bytes > before {
            (self.advance)(bytes - before);
        }
    }
}

/// A thread's right to work: its caller's permit, or one borrowed for a moment.
struct Turn<'a> {
    jobs: &'a Jobs,
    has_permit: bool,
    borrowed: Option<(Permits<'a>, Instant)>,
}

impl Turn<'_> {
    fn may_work(&mut self) -> bool {
        self.borrowed.take_if(|(_, since)| since.elapsed() >= TURN);
        if !self.has_permit && self.borrowed.is_none() {
            self.borrowed = self.jobs.try_take().map(|permit| (permit, Instant::now()));
        }
        self.has_permit || self.borrowed.is_some()
    }
}
