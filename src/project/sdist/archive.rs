//! Reads a source distribution, and unpacks nothing outside its folder.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use flate2::read::MultiGzDecoder;
use tar::{Entry, EntryType};

use crate::error::{Error, Result};
use crate::system::files::{normalize, real};
use crate::system::limits::{FILES, MEMBER_NAME, NESTING, SDIST_CONTENTS, TAR_HEADER, WHEEL_TEXT};
use crate::system::process::check_interrupt;
use crate::system::walk::Walk;

/// The tar file inside, which may be read only as far as it has been allowed: tar loads a header of any size.
struct LimitedReader<'a> {
    tar: MultiGzDecoder<fs_err::File>,
    allowed: &'a Cell<u64>,
}

impl Read for LimitedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let stop = |error: Error| io::Error::other(error.message);
        check_interrupt().map_err(stop)?;
        let count = self.tar.read(buffer)?;
        let left = self.allowed.get().checked_sub(count as u64);
        self.allowed.set(left.ok_or_else(|| stop(TAR_HEADER.refusal("what stands between two files")))?);
        Ok(count)
    }
}

/// Reads the whole archive within the limits, and shows `visit` each member.
fn read(sdist: &Path, mut visit: impl FnMut(Entry<LimitedReader>) -> Result<()>) -> Result<()> {
    let contents = SDIST_CONTENTS.for_archive_of(fs_err::metadata(sdist)?.len());
    let allowed = Cell::new(TAR_HEADER.most);
    let tar = MultiGzDecoder::new(fs_err::File::open(sdist)?);
    let mut archive = tar::Archive::new(LimitedReader { tar, allowed: &allowed });
    let mut size: u64 = 0;
    for (earlier, entry) in archive.entries()?.enumerate() {
        let entry = entry?;
        let unread = allowed.replace(entry.size().saturating_add(TAR_HEADER.most));
        // Headers count too, or a small file of long ones would take minutes.
        size = size.saturating_add(entry.size()).saturating_add(TAR_HEADER.most.saturating_sub(unread));
        contents.check("what it unpacks to", size)?;
        FILES.check("its list of members", earlier + 1)?;
        MEMBER_NAME.check("a member's name", entry.path_bytes().len())?;
        NESTING.check("a member's path", entry.path()?.components().count())?;
        visit(entry)?;
    }
    // The checksum is at the very end.
    allowed.set(contents.most);
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(())
}

/// What an sdist holds.
#[derive(Default)]
pub struct Members {
    pub names: BTreeSet<PathBuf>,
    /// Those that would be written, or that lead, outside the archive's folder, and those that are devices.
    pub unsafe_names: Vec<PathBuf>,
    pub pkg_info: Option<Vec<u8>>,
}

/// Reads an archive to its end, and writes nothing.
pub fn members(sdist: &Path) -> Result<Members> {
    let mut members = Members::default();
    read(sdist, |mut entry| {
        let written = entry.path()?.into_owned();
        let kind = entry.header().entry_type();
        if kind.is_pax_global_extensions() {
            return Ok(());
        }
        let name = PathBuf::from_iter(written.components().filter(|part| *part != Component::CurDir));
        let root = Path::new("/top");
        let link = entry.link_name()?.map(|target| {
            // A symbolic link's target starts at the link's folder, and a hard link's at the top of the archive.
            let spelled =
                if kind.is_symlink() { root.join(&name).with_file_name(&*target) } else { root.join(target) };
            normalize(&spelled)
        });
        let top = root.join(name.iter().next().unwrap_or_default());
        let is_inside = name.components().all(|part| matches!(part, Component::Normal(_)))
            && link.is_none_or(|target| target.starts_with(top));
        if !is_inside || kind.is_block_special() || kind.is_character_special() || kind.is_fifo() {
            members.unsafe_names.push(name.clone());
        }
        if name.iter().count() == 2 && name.ends_with("PKG-INFO") {
            WHEEL_TEXT.check("PKG-INFO", entry.size())?;
            entry.read_to_end(members.pkg_info.insert(Vec::new()))?;
        }
        if name.iter().next().is_some() {
            members.names.insert(name);
        }
        Ok(())
    })?;
    Ok(members)
}

/// Returns the project's folder, which is in `folder`.
pub fn unpack(sdist: &Path, folder: &Path) -> Result<PathBuf> {
    // Reading is far quicker than writing, so an archive that is over a limit is refused first.
    read(sdist, |_| Ok(()))?;
    let mut links = Vec::new();
    let mut copies = Vec::new();
    read(sdist, |mut entry| {
        let name = entry.path()?.into_owned();
        if !name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(Error::input(format!("{} would be written outside its folder", name.display())));
        }
        if entry.header().entry_type() == EntryType::Symlink {
            // Making a link on Windows needs a privilege, so its target is copied instead.
            if cfg!(windows) {
                copies.push((folder.join(&name), entry.link_name()?.unwrap_or_default().into_owned()));
                return Ok(());
            }
            links.push(folder.join(&name));
        }
        // This refuses to write through a link that leads out of `folder`.
        entry.unpack_in(folder)?;
        Ok(())
    })?;

    let tops: Vec<PathBuf> =
        fs_err::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    let project = match &tops[..] {
        [top] if top.is_dir() => top.clone(),
        _ => return Err(Error::input("an sdist holds exactly one folder")),
    };
    let leads_out = |link: &Path| {
        let name = link.strip_prefix(folder).unwrap_or(link);
        Error::input(format!("{} is a link to a place outside its folder", name.display()))
    };
    for link in links.iter().filter(|link| link.is_symlink()) {
        let parent = real(link.parent().unwrap_or(folder))?;
        let spelled = normalize(&parent.join(fs_err::read_link(link)?));
        if !real(link).unwrap_or(spelled).starts_with(&project) {
            return Err(leads_out(link));
        }
    }
    for (link, target) in copies {
        let target = normalize(&link.with_file_name(target));
        if !target.starts_with(&project) || !link.starts_with(&project) {
            return Err(leads_out(&link));
        }
        copy_in_place_of_link(&target, &link, folder)?;
    }
    Ok(project)
}

/// `target` is a file or a folder, and both paths are in `folder`.
fn copy_in_place_of_link(target: &Path, link: &Path, folder: &Path) -> Result<()> {
    // The files are listed first, since the link may be inside its own target.
    let files = Vec::from_iter(Walk::new(target).files());
    for file in &files {
        let copy = normalize(&link.join(file.strip_prefix(target).unwrap_or(Path::new(""))));
        fs_err::create_dir_all(copy.parent().unwrap_or(folder))?;
        fs_err::copy(file, copy)?;
    }
    Ok(())
}
