//! The compressing of one content, in steps that any thread may take.
//!
//! A step never waits for another, so whoever needs the result can always finish the work alone.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use serde::{Deserialize, Serialize};

use super::cache::{Cache, Extent, continue_crc};
use super::compression::{CHUNK, Compression, HISTORY};
use super::input::Input;
use crate::error::Result;

/// Up to this size, compressing costs about as much as a cache entry does.
const SMALL: u64 = 1 << 16;

/// What RECORD and the archive say of a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Digest {
    pub sha256: [u8; 32],
    pub crc: u32,
    pub size: u64,
}

/// A content, ready to be copied into wheels.
#[derive(Clone, Debug)]
pub(super) struct Blob {
    pub digest: Digest,
    pub extent: Extent,
}

/// What one attempt to advance a stream came to.
pub(super) enum Step {
    /// Work was done, and this many of the content's bytes are compressed.
    Advanced(u64),
    /// Other threads have all that can be done now.
    Busy,
    Done(Blob),
}

/// The compression of one content, shared by every file that has it.
pub(super) struct Stream {
    digest: Digest,
    state: Mutex<State>,
}

enum State {
    New,
    /// A thread is looking in the cache, or compressing a small file whole.
    Claimed,
    Chunks(Box<Chunks>),
    Finished(Result<Extent>),
}

struct Chunks {
    /// How many have been handed out, and how many of those are in `extent`.
    claimed: u64,
    written: u64,
    /// The CRC-32 of the chunks handed out.
    crc: u32,
    /// Compressed, and waiting for an earlier one.
    early: BTreeMap<u64, Vec<u8>>,
    extent: Extent,
}

/// What all streams of a run share.
pub(super) struct Shared {
    pub cache: Cache,
    pub compression: Compression,
    /// How many chunks of one file may be in memory.
    pub window: u64,
}

impl Stream {
    pub fn new(digest: Digest) -> Self {
        Self { digest, state: Mutex::new(State::New) }
    }

    /// Each caller brings its own `input` with this content, so one that changes fails only its own wheel.
    pub fn step(&self, input: &Input, shared: &Shared) -> Result<Step> {
        let mut state = self.state();
        match &mut *state {
            State::Finished(outcome) => {
                Ok(Step::Done(Blob { digest: self.digest, extent: outcome.clone()? }))
            }
            State::Claimed => Ok(Step::Busy),
            State::New => {
                *state = State::Claimed;
                drop(state);
                let started = self.start(input, shared);
                let mut state = self.state();
                // If this input has failed, another thread may try with its own.
                *state = State::New;
                *state = started?;
                Ok(Step::Advanced(0))
            }
            State::Chunks(chunks) => {
                let index = chunks.claimed;
                if index == self.chunk_count() || index - chunks.written >= shared.window {
                    return Ok(Step::Busy);
                }
                let start = index * CHUNK;
                let end = self.digest.size.min((index + 1) * CHUNK);
                let piece = input.read(start.saturating_sub(HISTORY), end)?;
                let (history, chunk) = piece.split_at(start.min(HISTORY) as usize);
                chunks.crc = continue_crc(chunks.crc, chunk);
                chunks.claimed += 1;
                drop(state);
                let compressed = shared.compression.chunk(history, chunk, end == self.digest.size);
                self.store_chunk(index, compressed, input, shared);
                Ok(Step::Advanced(end))
            }
        }
    }

    fn start(&self, input: &Input, shared: &Shared) -> Result<State> {
        if self.digest.size <= SMALL {
            let bytes = input.read(0, self.digest.size)?;
            if crc32fast::hash(&bytes) != self.digest.crc {
                return Err(input.changed());
            }
            let compressed = shared.compression.chunk(&[], &bytes, true)?;
            let extent = shared.cache.spool(&compressed)?;
            return Ok(State::Finished(Ok(extent)));
        }
        let name = self.name(shared);
        Ok(match shared.cache.fetch(&name)? {
            Some(extent) => State::Finished(Ok(extent)),
            None => {
                let extent = shared.cache.begin(&name);
                let chunks = Chunks { claimed: 0, written: 0, crc: 0, early: BTreeMap::new(), extent };
                State::Chunks(Box::new(chunks))
            }
        })
    }

    fn store_chunk(&self, index: u64, compressed: Result<Vec<u8>>, input: &Input, shared: &Shared) {
        let mut state = self.state();
        let State::Chunks(chunks) = &mut *state else { return };
        let write = || {
            chunks.early.insert(index, compressed?);
            while let Some(bytes) = chunks.early.remove(&chunks.written) {
                chunks.extent.append(&bytes)?;
                chunks.written += 1;
            }
            if chunks.written < self.chunk_count() {
                return Ok(None);
            }
            // A write that the stamp missed must not be cached under the former content's name.
            if chunks.crc != self.digest.crc {
                return Err(input.changed());
            }
            if shared.compression != Compression::None {
                shared.cache.publish(&self.name(shared), &chunks.extent)?;
            }
            Ok(Some(chunks.extent.clone()))
        };
        if let Some(outcome) = write().transpose() {
            *state = State::Finished(outcome);
        }
    }

    fn name(&self, shared: &Shared) -> String {
        format!("{}-{}", hex::encode(self.digest.sha256), shared.compression.key())
    }

    fn chunk_count(&self) -> u64 {
        self.digest.size.div_ceil(CHUNK)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no step panics")
    }
}
