//! Turns the backend's wheel back into files, so that it is staged and packed as any other cell's are.

use std::path::Path;

use crate::backend::tag::Tag;
use crate::backend::{CellBuild, OwnWheel};
use crate::contents::{DATA, check_path};
use crate::error::{Error, Result};
use crate::system::files::name_of;
use crate::system::limits::TEXT_FILE;
use crate::system::process::check_interrupt;
use crate::wheel::{FileName, Metadata, ZipReader};

/// Leaves its files in `cell.installed()`.
pub fn unpack(wheel: &Path, cell: &CellBuild) -> Result<OwnWheel> {
    let unusable =
        |error: Error| error.context(format!("the backend's wheel {} cannot be used", name_of(wheel)));
    let name = FileName::parse(&name_of(wheel)).map_err(unusable)?;
    let dist_info = cell.installed().join("dist-info");
    extract(wheel, &cell.installed().join("wheel"), &dist_info).map_err(unusable)?;
    let metadata = Metadata::of_wheel(&dist_info).map_err(unusable)?;
    let written = TEXT_FILE.read_lossy(&dist_info.join("WHEEL"))?;
    let build_tag = written.lines().find_map(|line| Some(line.strip_prefix("Build:")?.trim().to_owned()));
    Ok(OwnWheel { metadata, tag: Tag::of_wheel(&name), purelib: name.platforms == ["any"], build_tag })
}

fn extract(wheel: &Path, contents: &Path, dist_info: &Path) -> Result<()> {
    let mut archive = ZipReader::open(wheel)?;
    for member in archive.members.clone() {
        check_interrupt()?;
        let name = &member.name;
        check_path(name)?;
        let file = match name.split_once('/') {
            Some((top, rest)) if top.ends_with(".dist-info") => dist_info.join(rest),
            Some((top, rest)) if top.ends_with(".data") => contents.join(DATA).join(rest),
            _ => contents.join(name),
        };
        fs_err::create_dir_all(file.parent().expect("it is in a folder"))?;
        std::io::copy(&mut archive.reader(&member)?, &mut fs_err::File::create(&file)?)?;
        #[cfg(unix)]
        if member.executable {
            fs_err::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        }
    }
    Ok(())
}
