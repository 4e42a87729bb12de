//! Puts a finished file in its output folder.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::system::files::{children, name_of};
use crate::system::process::check_interrupt;
use crate::wheel::FileName;

/// An edit can change a wheel's tag, and then its last build is not replaced.
pub fn rivals_warning(wheel: &Path) -> Option<Error> {
    let own = FileName::parse(&name_of(wheel)).ok()?;
    let others = children(wheel.parent()?).into_iter().flat_map(|path| FileName::parse(&name_of(&path)));
    let rivals = Vec::from_iter(others.filter(|other| other.rivals(&own)).map(|other| other.text));
    (!rivals.is_empty()).then(|| {
        Error::input(format!("installers may prefer an older wheel in the output folder to {}", own.text))
            .details(rivals)
            .hint("delete it, unless it is meant for other systems")
    })
}

/// The file appears in the folder whole or not at all.
pub fn deliver(file: &Path, out_dir: &Path) -> Result<PathBuf> {
    check_interrupt()?;
    fs_err::create_dir_all(out_dir)?;
    let destination = out_dir.join(file.file_name().expect("a file has a name"));
    if destination.exists() && !destination.is_file() {
        return Err(Error::step(format!("{} is not an ordinary file", destination.display()))
            .hint("move it away, or choose another output folder"));
    }
    match fs_err::rename(file, &destination) {
        Err(error) if error.kind() == std::io::ErrorKind::CrossesDevices => {
            crate::system::files::copy_whole(file, &destination)?
        }
        // On Windows the old file may be in use for a moment.
        Err(_) => crate::system::files::rename(file, &destination)?,
        Ok(()) => {}
    }
    Ok(destination)
}
