//! Writes a folder as an sdist whose bytes depend only on the files' names, contents and execute bits.

use std::io::Write;
use std::path::Path;

use flate2::write::GzEncoder;
use tar::{EntryType, Header};
use walkdir::WalkDir;

use crate::error::Result;
use crate::system::files::{is_executable, slashed};
use crate::system::process::check_interrupt;

/// The second day of 1980. Backends put the files' times in a ZIP, which has none before that year in any time zone.
const EARLIEST: i64 = 315_619_200;

/// The archive's one folder has the name of `top`. `epoch` is `SOURCE_DATE_EPOCH`.
pub fn pack(top: &Path, destination: &Path, epoch: Option<i64>) -> Result<()> {
    let file = std::io::BufWriter::new(fs_err::File::create(destination)?);
    let mut archive = tar::Builder::new(GzEncoder::new(file, flate2::Compression::default()));
    for entry in WalkDir::new(top).sort_by_file_name() {
        check_interrupt()?;
        let entry = entry?;
        let path = entry.path();
        let metadata = fs_err::symlink_metadata(path)?;
        let name = slashed(path.strip_prefix(top.parent().unwrap_or(top)).unwrap_or(path));
        let mut header = Header::new_ustar();
        header.set_mtime(epoch.unwrap_or(EARLIEST).max(EARLIEST) as u64);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mode(if !metadata.is_file() || is_executable(&metadata) { 0o755 } else { 0o644 });
        header.set_size(if metadata.is_file() { metadata.len() } else { 0 });
        // What the old header cannot hold goes before it, in the pax form that sdists are to have.
        let mut long = Vec::new();
        if header.set_path(&name).is_err() || !name.is_ascii() {
            long.push(("path", name));
        }
        if metadata.is_symlink() {
            header.set_entry_type(EntryType::Symlink);
            let target = slashed(fs_err::read_link(path)?);
            if header.set_link_name(&target).is_err() {
                long.push(("linkpath", target));
            }
        } else {
            header.set_entry_type(if metadata.is_dir() { EntryType::Directory } else { EntryType::Regular });
        }
        archive.append_pax_extensions(long.iter().map(|(key, value)| (*key, value.as_bytes())))?;
        header.set_cksum();
        if metadata.is_file() {
            archive.append(&header, fs_err::File::open(path)?)?;
        } else {
            archive.append(&header, std::io::empty())?;
        }
    }
    Ok(archive.into_inner()?.finish()?.flush()?)
}
