//! Writes contents as a plain archive, whose bytes depend on nothing else.

use std::collections::HashMap;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::str::FromStr;

use flate2::write::GzEncoder;
use sevenz_rust2::encoder_options::Lzma2Options;
use sevenz_rust2::{ArchiveEntry, ArchiveWriter, NtTime};

use super::archive::{Archive, TIMES};
use super::compression::{CHUNK, Compression};
use super::input::Input;
use super::packer::Packer;
use crate::contents::{Contents, Entry};
use crate::error::{Error, Result};
use crate::system::process::check_interrupt;

/// The value of `--sdk-format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SdkFormat {
    Zip,
    TarGz,
    SevenZip,
}

impl SdkFormat {
    /// How an archive's name ends.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Zip => ".sdk.zip",
            Self::TarGz => ".sdk.tar.gz",
            Self::SevenZip => ".sdk.7z",
        }
    }
}

impl FromStr for SdkFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut all = [Self::Zip, Self::TarGz, Self::SevenZip].into_iter();
        all.find(|format| format.suffix().strip_prefix(".sdk.") == Some(text))
            .ok_or("write zip, tar.gz or 7z")
    }
}

impl Packer<'_> {
    /// A failure may leave a part of the file. The caller holds a permit.
    pub fn write_archive(&self, contents: &Contents, format: SdkFormat, destination: &Path) -> Result<()> {
        let time = self.epoch.unwrap_or(TIMES.0).clamp(TIMES.0, TIMES.1) as u64;
        let level = match self.shared.compression {
            // LZMA's higher levels take over half a gigabyte of memory.
            Compression::Best if format == SdkFormat::SevenZip => 7,
            compression => compression.level().unwrap_or(0),
        };
        let output = || Ok::<_, Error>(BufWriter::new(fs_err::File::create(destination)?));
        let written = match format {
            SdkFormat::Zip => return self.write_zip(contents, destination),
            SdkFormat::TarGz => write_tar(contents, output()?, level, time),
            SdkFormat::SevenZip => write_7z(contents, output()?, level, time),
        };
        check_interrupt()?;
        written.map_err(|error| error.context(format!("cannot write {}", destination.display())))
    }

    /// Files that are also in a wheel are not compressed again.
    fn write_zip(&self, contents: &Contents, destination: &Path) -> Result<()> {
        let items: Vec<_> =
            contents.iter().map(|(_, entry)| Ok(self.item(Input::of(entry)?))).collect::<Result<_>>()?;
        self.compress_all(items.iter().collect())?;
        let mut archive = Archive::create(destination, self)?;
        for ((path, entry), item) in contents.iter().zip(&items) {
            archive.add(path, entry.executable, item.blob())?;
        }
        archive.finish()
    }
}

fn write_tar(contents: &Contents, output: impl Write, level: u32, time: u64) -> Result<()> {
    let mut archive = tar::Builder::new(GzEncoder::new(output, flate2::Compression::new(level)));
    let mut first_names = HashMap::new();
    for (path, entry) in contents.iter() {
        let mut header = tar::Header::new_gnu();
        header.set_mode(mode(entry));
        header.set_mtime(time);
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(0);
        match entry.path().map(|file| *first_names.entry((file, entry.executable)).or_insert(path)) {
            Some(first) if first != path => {
                header.set_entry_type(tar::EntryType::Link);
                archive.append_link(&mut header, path, first)?;
            }
            _ => {
                let input = Input::of(entry)?;
                header.set_entry_type(tar::EntryType::Regular);
                header.set_size(input.size());
                archive.append_data(&mut header, path, reader(input))?;
            }
        }
    }
    Ok(archive.into_inner()?.finish()?.flush()?)
}

fn write_7z(contents: &Contents, output: impl Write + io::Seek, level: u32, time: u64) -> Result<()> {
    /// Says that the upper half of the attributes is a Unix mode, of a regular file.
    const UNIX_FILE: u32 = 0x8000 | 0o100_000 << 16;
    const SECONDS_SINCE_1601: u64 = 11_644_473_600;
    let failed = |error| match error {
        sevenz_rust2::Error::Io(error, _) => Error::from(error),
        other => Error::step(other.to_string()),
    };
    let mut archive = ArchiveWriter::new(output).map_err(failed)?;
    for (path, entry) in contents.iter() {
        let input = Input::of(entry)?;
        let mut options = Lzma2Options::from_level(level);
        // Setting up a whole dictionary takes longer than compressing a header does. The size must be a
        // power of two: the archive would record another as smaller than it is.
        if input.size() < CHUNK {
            options.set_dictionary_size(input.size().next_power_of_two() as u32);
        }
        let member = ArchiveEntry {
            has_last_modified_date: true,
            last_modified_date: NtTime::from((SECONDS_SINCE_1601 + time) * 10_000_000),
            has_windows_attributes: true,
            windows_attributes: UNIX_FILE | mode(entry) << 16,
            ..ArchiveEntry::new_file(path)
        };
        archive.set_content_methods(vec![options.into()]);
        archive.push_archive_entry(member, (input.size() > 0).then(|| reader(input))).map_err(failed)?;
    }
    Ok(archive.finish()?.flush()?)
}

fn mode(entry: &Entry) -> u32 {
    if entry.executable { 0o755 } else { 0o644 }
}

/// Fails if the file changes meanwhile, or the run is interrupted.
fn reader(input: Input) -> impl Read {
    struct Pieces {
        input: Input,
        start: u64,
    }

    impl Read for Pieces {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let Self { input, start } = self;
            let piece = check_interrupt()
                .and_then(|()| input.read(*start, input.size().min(*start + buffer.len() as u64)))
                .map_err(|error| io::Error::other(error.to_string()))?;
            buffer[..piece.len()].copy_from_slice(&piece);
            *start += piece.len() as u64;
            Ok(piece.len())
        }
    }

    BufReader::with_capacity(input.size().clamp(1, CHUNK) as usize, Pieces { input, start: 0 })
}
