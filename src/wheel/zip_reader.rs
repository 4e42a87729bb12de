//! Reads ZIP files: those of this run as they are, and those that anyone may have made within limits.

use std::collections::HashSet;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bytesize::{ByteSize, MIB};
use zip::read::Config;
use zip::result::ZipError;
use zip::unstable::read::ZipIterable;
use zip::{CompressionMethod, ZipArchive};

use crate::contents::check_path;
use crate::error::{Error, Result};
use crate::system::limits::{FILES, Limit, MEMBER_NAME, NESTING, WHEEL_CONTENTS, ZIP_DIRECTORY};
use crate::system::process::check_interrupt;

const REPACK: &str = "build the wheel again, or copy it again from where it was built";

type Reader = BufReader<fs_err::File>;

/// An open ZIP file, with its list of members.
pub struct ZipReader {
    zip: ZipArchive<Reader>,
    path: PathBuf,
    /// Without the entries for folders.
    pub members: Vec<Member>,
}

/// One file in an archive.
#[derive(Clone)]
pub struct Member {
    index: usize,
    pub name: String,
    pub size: u64,
    pub crc: u32,
    #[cfg_attr(windows, expect(dead_code, reason = "Windows has no such mode"))]
    pub executable: bool,
}

/// What an index may refuse in an archive that installers accept.
#[derive(Default)]
pub struct ZipSummary {
    pub size: u64,
    pub unpacked_size: u64,
    pub has_descriptors: bool,
    pub has_comments: bool,
}

impl ZipReader {
    /// Opens an archive that the user's own build made. No limit applies, and the members' names are not checked.
    pub fn open(path: &Path) -> Result<Self> {
        let failed = |error| unreadable(path, error);
        let zip = ZipArchive::new(buffered(path)?).map_err(failed)?;
        let mut archive = Self { zip, path: path.to_owned(), members: Vec::new() };
        for index in 0..archive.zip.len() {
            let entry = archive.zip.by_index_data(index).map_err(failed)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            archive.add_member(index, name).map_err(failed)?;
        }
        Ok(archive)
    }

    /// Opens an archive from anywhere. Refuses what is too large to read, and what installers would refuse or read in
    /// different ways.
    pub fn open_checked(path: &Path) -> Result<(Self, ZipSummary)> {
        check_directory(buffered(path)?)?;
        let zip = ZipArchive::new(buffered(path)?).map_err(damaged)?;
        let mut archive = Self { zip, path: path.to_owned(), members: Vec::new() };
        let mut summary = ZipSummary { size: fs_err::metadata(path)?.len(), ..ZipSummary::default() };
        let mut file = buffered(path)?;
        for index in 0..archive.zip.len() {
            let name = archive.check_entry(index, &mut file, &mut summary)?;
            archive.add_member(index, name).map_err(damaged)?;
        }
        let ZipSummary { size, unpacked_size, .. } = summary;
        let sizes = format!("{} would unpack to {}, which", ByteSize(size), ByteSize(unpacked_size));
        WHEEL_CONTENTS.for_archive_of(size).check(sizes, unpacked_size).map_err(too_large)?;
        archive.zip.validate_header_consistency().map_err(damaged)?;
        // The last record is 22 bytes and a comment.
        file.seek(SeekFrom::End(-22 - archive.zip.comment().len() as i64))?;
        if archive.zip.offset() != 0 || bytes(&mut file)? != *b"PK\x05\x06" {
            return Err(Error::step("there is trailing or leading data around the archive").hint(REPACK));
        }
        Ok((archive, summary))
    }

    /// Refuses an entry that some installer would, and otherwise counts it in `summary` and gives its name.
    fn check_entry(&mut self, index: usize, file: &mut Reader, summary: &mut ZipSummary) -> Result<String> {
        let entry = self.zip.by_index_data(index).map_err(damaged)?;
        let name = entry.name().map_err(damaged)?.into_owned();
        check_path(name.strip_suffix('/').unwrap_or(&name))?;
        let is_plain = [CompressionMethod::STORE, CompressionMethod::DEFLATE].contains(&entry.compression());
        if entry.encrypted() || !is_plain {
            return Err(Error::step(format!("{name} is encrypted, or its method is not stored or deflate"))
                .hint("pack the wheel with deflate, which every installer and index takes"));
        }
        if has_local_offset(file, entry.header_start()).map_err(damaged)? {
            let fault = format!("the local header of {name} has a ZIP64 offset, which uv refuses");
            return Err(Error::step(fault).hint("pack the wheel again with `wheel unpack` and `wheel pack`"));
        }
        summary.has_descriptors |= entry.flags().is_using_data_descriptor();
        summary.has_comments |= !entry.comment_raw().is_empty();
        summary.unpacked_size = summary.unpacked_size.saturating_add(entry.size());
        Ok(name)
    }

    fn add_member(&mut self, index: usize, name: String) -> Result<(), ZipError> {
        if !name.ends_with('/') {
            let entry = self.zip.by_index_data(index)?;
            let executable = entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0);
            self.members.push(Member { index, name, size: entry.size(), crc: entry.crc32(), executable });
        }
        Ok(())
    }

    pub fn member(&self, name: &str) -> Option<Member> {
        self.members.iter().find(|member| member.name == name).cloned()
    }

    /// A member's bytes, with no limit on their number. For an archive from elsewhere, use `whole` or `stream`.
    pub fn reader(&mut self, member: &Member) -> Result<impl Read> {
        self.zip.by_index(member.index).map_err(|error| unreadable(&self.path, error))
    }

    pub fn has(&self, name: &str) -> bool {
        self.zip.index_for_name(name).is_some()
    }

    /// A member's bytes, unless it is missing or over the limit.
    pub fn whole(&mut self, name: &str, limit: Limit) -> Result<Vec<u8>> {
        let member =
            self.member(name).ok_or_else(|| Error::step(format!("{name} is missing")).hint(REPACK))?;
        limit.check(format!("{name} is {}, which", ByteSize(member.size)), member.size).map_err(too_large)?;
        let mut whole = Vec::new();
        self.stream(&member, |chunk| {
            whole.extend_from_slice(chunk);
            Ok(())
        })?;
        Ok(whole)
    }

    /// Shows a member in chunks, of which only the last is short, and checks its size and its CRC.
    pub fn stream(&mut self, member: &Member, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let failed = |error: &dyn std::fmt::Display| damaged(format!("{}: {error}", member.name));
        let mut file = self.zip.by_index(member.index).map_err(|error| failed(&error))?;
        let mut chunk = Vec::new();
        let mut size = 0;
        loop {
            check_interrupt()?;
            chunk.clear();
            size += file.by_ref().take(MIB).read_to_end(&mut chunk).map_err(|error| failed(&error))? as u64;
            if chunk.is_empty() && size == member.size {
                return Ok(());
            }
            if chunk.is_empty() || size > member.size {
                return Err(failed(&"its size is not the one stated"));
            }
            take(&chunk)?;
        }
    }
}

fn buffered(path: &Path) -> std::io::Result<Reader> {
    fs_err::File::open(path).map(BufReader::new)
}

/// Walks the list of members without keeping it, since `ZipArchive` loads one of any size and hides duplicates.
fn check_directory(reader: Reader) -> Result<()> {
    let mut directory = ZipIterable::try_new(reader, Config::default()).map_err(damaged)?;
    FILES.check(format!("it has {} members, which", directory.len()), directory.len()).map_err(too_large)?;
    let mut names = HashSet::new();
    let mut start = None;
    for entry in directory.files().map_err(damaged)? {
        let entry = entry.map_err(damaged)?;
        let position = entry.central_header_start();
        let depth = entry.name_raw().split(|byte| *byte == b'/').count();
        let listed = position - *start.get_or_insert(position);
        ZIP_DIRECTORY.check("its list of members", listed).map_err(too_large)?;
        MEMBER_NAME.check("a member's name", entry.name_raw().len()).map_err(too_large)?;
        NESTING.check("a member's path", depth).map_err(too_large)?;
        if !names.insert(entry.name_raw().to_vec()) {
            let name = String::from_utf8_lossy(entry.name_raw());
            return Err(Error::step(format!("it has a duplicate member, {name}")).hint(REPACK));
        }
    }
    Ok(())
}

/// Whether a local header's ZIP64 field holds more than the two sizes, which are all that it may hold.
fn has_local_offset(file: &mut Reader, header: u64) -> Result<bool, ZipError> {
    let number = |file: &mut Reader| bytes(file).map(|pair| i64::from(u16::from_le_bytes(pair)));
    file.seek(SeekFrom::Start(header.saturating_add(26)))?;
    let name = number(file)?;
    let mut left = number(file)?;
    file.seek_relative(name)?;
    while left >= 4 {
        let kind = number(file)?;
        let length = number(file)?;
        if kind == 1 {
            return Ok(length > 16);
        }
        file.seek_relative(length)?;
        left -= 4 + length;
    }
    Ok(false)
}

fn bytes<const COUNT: usize>(file: &mut Reader) -> std::io::Result<[u8; COUNT]> {
    let mut bytes = [0; COUNT];
    file.read_exact(&mut bytes).map(|()| bytes)
}

fn unreadable(path: &Path, error: ZipError) -> Error {
    Error::step(format!("cannot read {}: {error}", path.display()))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::step("the archive is truncated or damaged").detail(cause.to_string()).hint(REPACK)
}

fn too_large(refusal: Error) -> Error {
    Error::step("the archive is too large to check")
        .detail(refusal.message)
        .hint("leave out what is not needed with `wheel.exclude`, or split the distribution")
}
