//! The ZIP file, filled with bytes that are compressed already.

use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use tempfile::NamedTempFile;
use zip::result::{ZipError, ZipResult};
use zip::{DateTime, ZipWriter};

use super::cache::BUFFER;
use super::compression::Compression;
use super::packer::Packer;
use super::stream::Blob;
use crate::error::{Error, Result};
use crate::system::process::check_interrupt;

/// The first and last second that ZIP can express: the years 1980 to 2107.
pub(super) const TIMES: (i64, i64) = (315_532_800, 4_354_819_199);

/// A ZIP file that is being written. It has a temporary name until it is finished, and is deleted if it never is.
pub(super) struct Archive<'a> {
    zip: ZipWriter<Output>,
    destination: &'a Path,
    deflated: bool,
    time: DateTime,
}

impl<'a> Archive<'a> {
    pub fn create(destination: &'a Path, packer: &Packer) -> Result<Self> {
        // Made as any file is, and not for this user alone.
        let folder = destination.parent().unwrap_or(destination);
        let file = tempfile::Builder::new()
            .prefix(".whlfactory-")
            .make_in(folder, |name| std::fs::File::create_new(name))
            .map_err(|error| failure(destination, error.into()))?;
        Ok(Self {
            zip: ZipWriter::new(Output::new(file)),
            destination,
            deflated: packer.shared.compression != Compression::None,
            time: zip_time(packer.epoch.unwrap_or(TIMES.0)),
        })
    }

    pub fn add(&mut self, path: &str, executable: bool, blob: &Blob) -> Result<()> {
        self.copy(path, executable, blob).map_err(|error| failure(self.destination, error))
    }

    pub fn finish(self) -> Result<()> {
        let finish = || {
            let file = self.zip.finish()?.file.into_inner().map_err(|error| error.into_error())?;
            file.persist(self.destination).map_err(|error| error.error)?;
            Ok(())
        };
        finish().map_err(|error| failure(self.destination, error))
    }

    /// zip takes compressed bytes only from another archive, so they are shown to it behind a local header.
    fn copy(&mut self, path: &str, executable: bool, blob: &Blob) -> ZipResult<()> {
        let header = local_header(path, self.deflated, blob);
        let capacity = blob.extent.length.clamp(1, BUFFER as u64) as usize;
        let mut framed = header.chain(BufReader::with_capacity(capacity, blob.extent.read()?));
        let member = zip::read::read_zipfile_from_stream(&mut framed)?.ok_or(ZipError::FileNotFound)?;
        self.zip.raw_copy_file_touch(member, self.time, Some(if executable { 0o755 } else { 0o644 }))
    }
}

fn failure(destination: &Path, error: ZipError) -> Error {
    let cause = match (check_interrupt(), error) {
        (Err(interrupted), _) => interrupted,
        (_, ZipError::Io(error)) => error.into(),
        (_, error) => Error::step(error.to_string()),
    };
    cause.context(format!("cannot write {}", destination.display()))
}

/// Its sizes are always in a ZIP64 field. zip writes a header of its own, with that field only if it is needed.
fn local_header(path: &str, deflated: bool, blob: &Blob) -> io::Cursor<Vec<u8>> {
    const UNIX_ZIP64: u16 = 3 << 8 | 45;
    let flags: u16 = if path.is_ascii() { 0 } else { 1 << 11 };
    let method: u16 = if deflated { 8 } else { 0 };
    let fields: [&[u8]; 13] = [
        b"PK\x03\x04",
        &UNIX_ZIP64.to_le_bytes(),
        &flags.to_le_bytes(),
        &method.to_le_bytes(),
        &[0; 4], // time and date
        &blob.digest.crc.to_le_bytes(),
        &[0xff; 8], // both sizes
        &(path.len() as u16).to_le_bytes(),
        &20u16.to_le_bytes(), // the length of what follows the path
        path.as_bytes(),
        &[1, 0, 16, 0], // the ZIP64 field's number and length
        &blob.digest.size.to_le_bytes(),
        &blob.extent.length.to_le_bytes(),
    ];
    io::Cursor::new(fields.concat())
}

/// In UTC, and within ZIP's years.
fn zip_time(epoch: i64) -> DateTime {
    let time = UNIX_EPOCH + Duration::from_secs(epoch.clamp(TIMES.0, TIMES.1) as u64);
    // Such as 2024-02-29T12:34:56Z.
    let text = humantime::format_rfc3339_seconds(time).to_string();
    let year = text[..4].parse().expect("it is a number");
    let two_digits = |start: usize| text[start..start + 2].parse().expect("it is a number");
    let [month, day, hour, minute, second] = [5, 8, 11, 14, 17].map(two_digits);
    DateTime::from_date_and_time(year, month, day, hour, minute, second).unwrap_or_default()
}

/// Counts its position, which zip asks for at every member and a `BufWriter` would flush to tell.
struct Output {
    file: BufWriter<NamedTempFile>,
    position: u64,
    /// From then on all is discarded: zip finishes an archive when dropped, and prints if it cannot.
    failed: bool,
}

impl Output {
    fn new(file: NamedTempFile) -> Self {
        Self { file: BufWriter::with_capacity(BUFFER, file), position: 0, failed: false }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.failed {
            self.file.write_all(bytes).inspect_err(|_| self.failed = true)?;
        }
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.failed { Ok(()) } else { self.file.flush().inspect_err(|_| self.failed = true) }
    }
}

impl Seek for Output {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        if self.failed {
            if let SeekFrom::Start(position) = to {
                self.position = position;
            }
        } else if to != SeekFrom::Current(0) {
            self.position = self.file.seek(to).inspect_err(|_| self.failed = true)?;
        }
        Ok(self.position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::jobs::Jobs;
    use crate::wheel::input::Input;

    #[test]
    fn a_full_disk_is_an_error_and_leaves_nothing() {
        let cache = tempfile::tempdir().unwrap();
        let out = tempfile::tempdir().unwrap();
        let jobs = Jobs::new(1);
        let destination = out.path().join("a.whl");
        let packer = Packer::new(cache.path(), 0, Compression::None, None, &jobs).unwrap();
        // The first fits the buffer, and fails only at the end.
        for size in [10, 4 * BUFFER] {
            let item = packer.item(Input::Bytes(vec![1; size]));
            packer.compress(vec![&item], true, &false.into(), &|_| {}).unwrap();
            let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
            let file = NamedTempFile::from_parts(full, NamedTempFile::new_in(&out).unwrap().into_temp_path());
            let mut archive = Archive::create(&destination, &packer).unwrap();
            archive.zip = ZipWriter::new(Output::new(file));
            let error = archive.add("a", false, item.blob.get().unwrap()).and_then(|()| archive.finish());
            assert!(error.unwrap_err().to_string().contains("free some space"));
            assert_eq!(fs_err::read_dir(out.path()).unwrap().count(), 0);
        }
    }

    #[test]
    fn times_are_in_utc_and_within_what_zip_can_say() {
        for (epoch, time) in [
            (-5, "1980-01-01 00:00:00"),
            (1_709_210_096, "2024-02-29 12:34:56"),
            (4_107_542_400, "2100-03-01 00:00:00"),
            (i64::MAX, "2107-12-31 23:59:58"),
        ] {
            assert_eq!(zip_time(epoch).to_string(), time);
        }
    }
}
