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
use crate::error::Result;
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
    hashes: Mutex<Hashes>,
    memo: OnceLock<Option<Memo>>,
    stream: OnceLock<Arc<Stream>>,
}

/// The hashes of an input's first `size` bytes.
#[derive(Default)]
struct Hashes {
    sha256: Sha256,
    crc: u32,
    size: u64,
}

impl Hashes {
    /// Hashes one more chunk. Gives the digest if that was the last.
    fn advance(&mut self, input: &Input) -> Result<Option<Digest>> {
        let piece = input.read(self.size, input.size().min(self.size + CHUNK))?;
        self.sha256.update(&piece);
        self.crc = continue_crc(self.crc, &piece);
        self.size += piece.len() as u64;
        if self.size != input.size() {
            return Ok(None);
        }
        Ok(Some(Digest { sha256: self.sha256.clone().finalize().into(), crc: self.crc, size: self.size }))
    }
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

    /// Hashes or compresses one more chunk of an item.
    fn step(&self, item: &Item) -> Result<Step> {
        if let Some(stream) = item.hashing.stream.get() {
            let step = stream.step(&item.input, &self.shared);
            // The remembered digest may not have been the file's, so it must not be used again.
            if step.is_err()
                && let Some(Some(memo)) = item.hashing.memo.get()
            {
                memo.forget();
            }
            return step;
        }
        let Ok(mut hashes) = item.hashing.hashes.try_lock() else { return Ok(Step::Busy) };
        let memo = item.hashing.memo.get_or_init(|| Memo::of(&item.input, &self.shared.cache.digests()));
        let mut digest = if hashes.size == 0 { memo.as_ref().and_then(Memo::recall) } else { None };
        if digest.is_none() {
            digest = hashes.advance(&item.input)?;
            if let (Some(memo), Some(digest)) = (memo, &digest) {
                memo.remember(digest);
            }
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
    fn work(&self, has_permit: bool) {
        let mut turn = Turn { jobs: self.packer.jobs, has_permit, borrowed: None };
        let outcome = self.drive_all(&mut turn);
        self.end.get_or_init(|| outcome);
    }

    /// First takes items that no thread has, then helps with each that is unfinished.
    fn drive_all(&self, turn: &mut Turn) -> Result<()> {
        while let Some(item) = self.items.get(self.next.fetch_add(1, Relaxed)) {
            self.drive(item, turn, false)?;
        }
        for item in &self.items {
            self.drive(item, turn, true)?;
        }
        Ok(())
    }

    /// Works on an item until it is done. Without `wait`, it leaves one that other threads keep busy.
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
