//! Tells whether a file has changed: cheaply by its stamp, surely by its digest.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const SECOND: i64 = 1_000_000_000;

/// A file's size, inode and times, which differ after any write. The change time is among them because `cp -p` and
/// `tar` put the modification time back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub inode: u64,
    /// Nanoseconds since 1970.
    pub modified: i64,
    pub changed: i64,
}

impl Stamp {
    /// Follows links. `None` if there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        Self::with_device(path).ok().map(|(_, stamp)| stamp)
    }

    /// File times advance in steps of at most this many nanoseconds. Two writes in one step leave the same stamp.
    pub(crate) fn tick(&self) -> i64 {
        if self.has_whole_seconds() { SECOND } else { SECOND / 100 }
    }

    /// Whether the file's last change is so long ago that another write would give another stamp.
    ///
    /// The margin is wider than `tick`: nobody waits for it, and a young file only costs its caller a hash.
    pub(crate) fn is_settled(&self) -> bool {
        let margin = Duration::from_millis(if self.has_whole_seconds() { 2100 } else { 50 });
        time_of(self.changed).elapsed().is_ok_and(|age| age > margin)
    }

    /// Whether its file system seems to keep no fractions of a second.
    fn has_whole_seconds(&self) -> bool {
        self.changed % SECOND == 0
    }

    pub fn modified_time(&self) -> SystemTime {
        time_of(self.modified)
    }
}

fn time_of(nanoseconds: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds.max(0) as u64)
}

/// A file has one device and inode, however many names it has.
#[cfg(unix)]
impl Stamp {
    pub fn with_device(path: &Path) -> io::Result<(u64, Self)> {
        use std::os::unix::fs::MetadataExt;
        let metadata = fs_err::metadata(path)?;
        let nanoseconds = |seconds: i64, rest: i64| seconds.saturating_mul(SECOND).saturating_add(rest);
        let stamp = Self {
            size: metadata.len(),
            inode: metadata.ino(),
            modified: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        };
        Ok((metadata.dev(), stamp))
    }
}

/// Windows has the same facts, which std's metadata leaves out.
#[cfg(windows)]
impl Stamp {
    pub fn with_device(path: &Path) -> io::Result<(u64, Self)> {
        use std::os::windows::io::AsRawHandle;

        use fs_err::os::windows::fs::OpenOptionsExt;
        use windows_sys::Win32::Storage::FileSystem as system;

        let mut options = fs_err::OpenOptions::new();
        options.access_mode(system::FILE_READ_ATTRIBUTES).custom_flags(system::FILE_FLAG_BACKUP_SEMANTICS);
        let file = options.open(path)?;
        let mut facts = system::BY_HANDLE_FILE_INFORMATION::default();
        let mut times = system::FILE_BASIC_INFO::default();
        let handle = file.as_raw_handle();
        let size = size_of_val(&times) as u32;
        // SAFETY: the handle is open, and each structure is the one that its call fills.
        if unsafe {
            system::GetFileInformationByHandle(handle, &mut facts) == 0
                || system::GetFileInformationByHandleEx(
                    handle,
                    system::FileBasicInfo,
                    (&raw mut times).cast(),
                    size,
                ) == 0
        } {
            return Err(io::Error::last_os_error());
        }
        let whole = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        // Windows counts 100 ns from 1601.
        let nanoseconds = |ticks: i64| (ticks - 116_444_736_000_000_000).saturating_mul(100);
        let stamp = Self {
            size: whole(facts.nFileSizeHigh, facts.nFileSizeLow),
            inode: whole(facts.nFileIndexHigh, facts.nFileIndexLow),
            modified: nanoseconds(times.LastWriteTime),
            // FAT keeps no change time.
            changed: nanoseconds(if times.ChangeTime == 0 { times.LastWriteTime } else { times.ChangeTime }),
        };
        Ok((facts.dwVolumeSerialNumber.into(), stamp))
    }
}

/// The SHA-256 of a file, in hexadecimal.
pub fn file_digest(path: &Path) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(1 << 17, fs_err::File::open(path)?);
    let mut hasher = Sha256::new();
    loop {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hex::encode(hasher.finalize()));
        }
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
}

/// The SHA-256 of some bytes, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
