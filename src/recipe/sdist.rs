//! Unpacks a source distribution, and nothing outside its folder.

use std::path::{Component, Path, PathBuf};

use tar::EntryType;

use crate::error::{Error, Result};
use crate::files::{normalize, real, rename};
use crate::process::check_interrupt;
use crate::stamp::file_digest;

const SIZE_LIMIT: u64 = 16 << 30;

pub fn is_sdist(path: &Path) -> bool {
    path.is_file() && [".tar.gz", ".tgz"].iter().any(|suffix| path.to_string_lossy().ends_with(suffix))
}

/// Unpacks it once under `store`. Returns a folder of its own, and the project's folder in that.
pub fn unpack_sdist(sdist: &Path, store: &Path) -> Result<(PathBuf, PathBuf)> {
    let home = store.join(&file_digest(sdist)?[..16]);
    let source = home.join("source");
    if !source.exists() {
        fs_err::create_dir_all(&home)?;
        let scratch = tempfile::tempdir_in(&home)?;
        let project = unpack(sdist, &real(scratch.path())?).map_err(|error| {
            error
                .context(format!("cannot unpack {}", sdist.display()))
                .into_input()
                .hint("get the sdist again, from its makers")
        })?;
        // Another run may have got there first.
        rename(&project, &source).or_else(|error| if source.exists() { Ok(()) } else { Err(error) })?;
    }
    Ok((home, source))
}

fn unpack(sdist: &Path, folder: &Path) -> Result<PathBuf> {
    let mut archive = tar::Archive::new(flate2::read::MultiGzDecoder::new(fs_err::File::open(sdist)?));
    let mut size: u64 = 0;
    let (mut links, mut copies) = (Vec::new(), Vec::new());
    for entry in archive.entries()? {
        check_interrupt()?;
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        size = size.saturating_add(entry.size());
        if size > SIZE_LIMIT {
            return Err(Error::input("it holds more than the limit of 16 GiB"));
        }
        if !name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(Error::input(format!("{} would be written outside its folder", name.display())));
        }
        if entry.header().entry_type() == EntryType::Symlink {
            // There a link takes a privilege.
            if cfg!(windows) {
                copies.push((folder.join(&name), entry.link_name()?.unwrap_or_default().into_owned()));
                continue;
            }
            links.push(folder.join(&name));
        }
        // This refuses to write through a link that leads out of `folder`.
        entry.unpack_in(folder)?;
    }
    // The checksum is at the very end.
    std::io::copy(&mut archive.into_inner(), &mut std::io::sink())?;

    let tops: Vec<PathBuf> =
        fs_err::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    let [project] =
        <[PathBuf; 1]>::try_from(tops).map_err(|_| Error::input("an sdist holds exactly one folder"))?;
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
        let files: Vec<_> = walkdir::WalkDir::new(&target).into_iter().flatten().collect();
        for file in files.iter().filter(|file| file.file_type().is_file()) {
            let copy = normalize(&link.join(file.path().strip_prefix(&target).unwrap_or(Path::new(""))));
            fs_err::create_dir_all(copy.parent().unwrap_or(folder))?;
            fs_err::copy(file.path(), copy)?;
        }
    }
    Ok(project)
}
