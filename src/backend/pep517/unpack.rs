//! Turns the backend's wheel back into files, so that it is staged and packed as any other cell's are.

use std::io::BufReader;
use std::path::Path;

use crate::backend::tag::Tag;
use crate::backend::{CellBuild, OwnWheel};
use crate::contents::{DATA, check_path};
use crate::error::{Error, Result};
use crate::system::files::name_of;
use crate::system::limits::TEXT_FILE;
use crate::system::process::check_interrupt;
use crate::wheel::{FileName, Metadata};

/// Leaves its files in `cell.installed()`.
pub fn unpack(wheel: &Path, cell: &CellBuild) -> Result<OwnWheel> {
    let unusable =
        |error: Error| error.context(format!("the backend's wheel {} cannot be used", name_of(wheel)));
    let (name, dist_info) =
        (FileName::parse(&name_of(wheel)).map_err(unusable)?, cell.installed().join("dist-info"));
    extract(wheel, &cell.installed().join("wheel"), &dist_info).map_err(unusable)?;
    let metadata = Metadata::of_wheel(&dist_info).map_err(unusable)?;
    let written = TEXT_FILE.read_lossy(&dist_info.join("WHEEL"))?;
    let field =
        |name: &str| written.lines().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()));
    let (tag, purelib) = (Tag::of_wheel(&name), name.platforms == ["any"]);
    Ok(OwnWheel { metadata, tag, purelib, build_tag: field("Build:") })
}

fn extract(wheel: &Path, contents: &Path, dist_info: &Path) -> Result<()> {
    let damaged = |error: zip::result::ZipError| Error::step(error.to_string());
    let mut archive = zip::ZipArchive::new(BufReader::new(fs_err::File::open(wheel)?)).map_err(damaged)?;
    for index in 0..archive.len() {
        check_interrupt()?;
        let mut member = archive.by_index(index).map_err(damaged)?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        if name.ends_with('/') {
            continue;
        }
        check_path(&name)?;
        let file = match name.split_once('/') {
            Some((top, rest)) if top.ends_with(".dist-info") => dist_info.join(rest),
            Some((top, rest)) if top.ends_with(".data") => contents.join(DATA).join(rest),
            _ => contents.join(&name),
        };
        fs_err::create_dir_all(file.parent().expect("it is in a folder"))?;
        std::io::copy(&mut member, &mut fs_err::File::create(&file)?)?;
        #[cfg(unix)]
        if member.unix_mode().is_some_and(|mode| mode & 0o100 != 0) {
            fs_err::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        }
    }
    Ok(())
}
