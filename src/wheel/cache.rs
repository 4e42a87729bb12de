//! The cache of compressed files, shared by all runs.
//!
//! An entry is the compressed bytes, then a CRC-32 of its name and those bytes. A run uses entries only through
//! hard links in a folder of its own, so any entry may be deleted at any time.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use fs_err::{File, OpenOptions};
use serde::Serialize;
use tempfile::TempDir;

use crate::error::Result;
use crate::system::files;
use crate::system::process::check_interrupt;

const FOLDER: &str = "compressed-v1";
const DIGESTS: &str = "digests";
/// The file in its folder that a run keeps locked. Older versions that share the cache look for this name.
const ALIVE: &str = "spool";
/// Small enough to stay in the processor's cache between a read and a write.
pub(super) const BUFFER: usize = 1 << 18;

/// How much the cache of compressed files holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct CacheUsage {
    pub entries: usize,
    pub bytes: u64,
}

pub fn cache_usage(cache_dir: &Path) -> Result<CacheUsage> {
    let entries = list(&cache_dir.join(FOLDER))?;
    Ok(CacheUsage { entries: entries.len(), bytes: entries.iter().map(|entry| entry.size).sum() })
}

/// Deletes every entry, and what killed runs left. Returns what the entries held.
pub fn clean_cache(cache_dir: &Path) -> Result<CacheUsage> {
    let folder = cache_dir.join(FOLDER);
    let usage = cache_usage(cache_dir)?;
    if folder.exists() {
        sweep(&folder)?;
        files::remove_folder(&folder.join(DIGESTS))?;
        for entry in list(&folder)? {
            files::remove_file(&entry.path)?;
        }
    }
    Ok(usage)
}

/// Compressed bytes in this run's folder.
#[derive(Clone, Debug)]
pub(super) struct Extent {
    file: PathBuf,
    start: u64,
    pub length: u64,
    /// The CRC-32 that the bytes continue from, and the one that they end with.
    crc_before: u32,
    crc_after: u32,
}

impl Extent {
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        OpenOptions::new().create(true).append(true).open(&self.file)?.write_all(bytes)?;
        self.length += bytes.len() as u64;
        self.crc_after = continue_crc(self.crc_after, bytes);
        Ok(())
    }

    /// Reads the bytes back, and fails at their end if they are not what was written.
    pub fn read(&self) -> io::Result<impl Read> {
        let mut file = File::open(&self.file)?;
        file.seek(SeekFrom::Start(self.start))?;
        Ok(Checked { file, left: self.length, crc: self.crc_before, expected_crc: self.crc_after })
    }
}

/// The cache, as one run has it open.
pub(super) struct Cache {
    folder: PathBuf,
    limit: u64,
    /// Small files' compressed bytes, end to end.
    small: Mutex<File>,
    /// Its lock tells other runs that this one is alive.
    _alive: std::fs::File,
    /// Last, since Windows removes it only when its files are closed.
    run: TempDir,
}

impl Cache {
    pub fn open(cache_dir: &Path, limit: u64) -> Result<Self> {
        let folder = cache_dir.join(FOLDER);
        fs_err::create_dir_all(folder.join("entries"))?;
        let _no_sweeps = sweep(&folder)?;
        let run = tempfile::Builder::new().prefix("run-").tempdir_in(&folder)?;
        let _alive = files::lock(&run.path().join(ALIVE), || ())?;
        let small = Mutex::new(File::create_new(run.path().join("small"))?);
        Ok(Self { folder, limit, small, _alive, run })
    }

    /// Where the digests of large files are kept.
    pub fn digests(&self) -> PathBuf {
        self.folder.join(DIGESTS)
    }

    /// Keeps bytes for this run only.
    pub fn spool(&self, bytes: &[u8]) -> Result<Extent> {
        let mut small = self.small.lock().unwrap_or_else(PoisonError::into_inner);
        let file = small.path().to_owned();
        let start = small.stream_position()?;
        small.write_all(bytes)?;
        Ok(Extent {
            file,
            start,
            length: bytes.len() as u64,
            crc_before: 0,
            crc_after: crc32fast::hash(bytes),
        })
    }

    /// The entry of this name, if there is one and it is whole.
    pub fn fetch(&self, name: &str) -> Result<Option<Extent>> {
        let own = self.run.path().join(name);
        if fs_err::hard_link(self.entry(name), &own).is_err() {
            return Ok(None);
        }
        let extent = self.check(name).ok();
        if extent.is_none() {
            // The new entry is written to another file, and then replaces the damaged one.
            fs_err::remove_file(own)?;
            check_interrupt()?;
        }
        Ok(extent)
    }

    fn check(&self, name: &str) -> io::Result<Extent> {
        let mut extent = self.begin(name);
        let mut recorded = [0; 4];
        let mut file = File::open(&extent.file)?;
        extent.length = file.seek(SeekFrom::End(-4))?;
        file.read_exact(&mut recorded)?;
        extent.crc_after = u32::from_le_bytes(recorded);
        io::copy(&mut io::BufReader::with_capacity(BUFFER, extent.read()?), &mut io::sink())?;
        // The time only orders evictions.
        let _ = files::set_modified(file.path(), SystemTime::now());
        Ok(extent)
    }

    /// An entry with no bytes yet.
    pub fn begin(&self, name: &str) -> Extent {
        let crc = crc32fast::hash(name.as_bytes());
        Extent { file: self.run.path().join(name), start: 0, length: 0, crc_before: crc, crc_after: crc }
    }

    /// Offers a finished entry to later runs.
    pub fn publish(&self, name: &str, extent: &Extent) -> Result<()> {
        OpenOptions::new().append(true).open(&extent.file)?.write_all(&extent.crc_after.to_le_bytes())?;
        if extent.length + 4 <= self.limit {
            let link = self.run.path().join(format!("{name}.new"));
            // A failure costs only later runs: this one has its own link.
            let _ =
                fs_err::hard_link(&extent.file, &link).and_then(|()| fs_err::rename(&link, self.entry(name)));
        }
        Ok(())
    }

    /// Deletes the entries used longest ago, until the rest fit the limit.
    pub fn trim(&self) -> Result<()> {
        let mut entries = list(&self.folder)?;
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
        let mut total = 0;
        for entry in entries {
            total += entry.size;
            if total > self.limit {
                files::remove_file(&entry.path)?;
            }
        }
        Ok(())
    }

    fn entry(&self, name: &str) -> PathBuf {
        self.folder.join("entries").join(name)
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        // The next run trims again.
        let _ = self.trim();
    }
}

/// Reads an extent, and checks its CRC-32 at the end.
struct Checked {
    file: File,
    left: u64,
    crc: u32,
    expected_crc: u32,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        check_interrupt().map_err(|error| io::Error::other(error.message))?;
        let count = self.left.min(buffer.len() as u64) as usize;
        self.file.read_exact(&mut buffer[..count])?;
        self.left -= count as u64;
        self.crc = continue_crc(self.crc, &buffer[..count]);
        if self.left == 0 && self.crc != self.expected_crc {
            let path = self.file.path().display();
            return Err(io::Error::other(format!("{path} was damaged during this run; run again")));
        }
        Ok(count)
    }
}

pub(super) fn continue_crc(crc: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(crc);
    hasher.update(bytes);
    hasher.finalize()
}

struct Listed {
    path: PathBuf,
    size: u64,
    used: SystemTime,
}

fn list(folder: &Path) -> Result<Vec<Listed>> {
    let entries = match fs_err::read_dir(folder.join("entries")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    // Another run may delete an entry while it is listed.
    let listed = entries.flatten().filter_map(|entry| {
        let metadata = entry.metadata().ok().filter(std::fs::Metadata::is_file)?;
        Some(Listed { path: entry.path(), size: metadata.len(), used: metadata.modified().ok()? })
    });
    Ok(listed.collect())
}

/// Deletes the folders of runs that were killed. No other sweep starts until the returned lock is dropped.
fn sweep(folder: &Path) -> Result<std::fs::File> {
    let lock = files::lock(&folder.join("lock"), || ())?;
    for run in fs_err::read_dir(folder)?.flatten() {
        let lives = || match OpenOptions::new().write(true).open(run.path().join(ALIVE)) {
            Ok(alive) => alive.file().try_lock().is_err(),
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        };
        if run.file_name().to_string_lossy().starts_with("run-") && !lives() {
            // A run that is ending may be deleting it too.
            let _ = fs_err::remove_dir_all(run.path());
        }
    }
    Ok(lock)
}
