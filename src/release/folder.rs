//! The files that a release's folder holds, and how messages name them.

use std::path::{Path, PathBuf};

use crate::audit::finding;
use crate::error::{Error, Result, counted};
use crate::event::Observer;
use crate::system::files::{children, name_of};
use crate::system::limits::file_size;
use crate::wheel::SdkFormat;

const LONGEST_LINE: usize = 4096;

/// The endings that sdists and built distributions had before the standards chose one for each.
const OLD_FORMS: [&str; 6] = [".zip", ".tgz", ".tar", ".tar.bz2", ".tar.xz", ".egg"];

/// The wheels and sdists directly in a folder, in order of name. Such a file stands for itself.
pub fn distributions_in(path: &Path, observer: &dyn Observer) -> Result<Vec<PathBuf>> {
    let mut files = if path.is_dir() { children(path) } else { vec![path.to_owned()] };
    let is_old = |name: &String| {
        OLD_FORMS.iter().any(|end| name.ends_with(end)) && !name.ends_with(SdkFormat::Zip.suffix())
    };
    let old = files.iter().map(|file| name_of(file)).filter(is_old);
    let cure = "an sdist must be NAME-VERSION.tar.gz: build it with `whlfactory --sdist`";
    if let Some(warning) = finding("some archives are neither wheels nor sdists, and are left out", old, cure)
    {
        observer.warn(&warning);
    }
    let is_wheel = |file: &Path| file.extension().is_some_and(|extension| extension == "whl");
    files.retain(|file| file.exists() && (is_wheel(file) || is_sdist(file)));
    if files.is_empty() {
        return Err(Error::input(format!("there is no wheel in {}", path.display()))
            .hint("name the folder that holds the .whl files, such as dist"));
    }
    for file in files.iter().filter(|file| !file.is_dir()) {
        // This refuses a pipe or a device, which could block a read for ever.
        file_size(file)?;
    }
    Ok(files)
}

/// By its name alone. An SDK archive may lie in the same folder.
pub(super) fn is_sdist(file: &Path) -> bool {
    let name = name_of(file);
    name.ends_with(".tar.gz") && !name.ends_with(SdkFormat::TarGz.suffix())
}

/// Such as `2 wheels and 1 sdist`.
pub fn count(files: &[PathBuf]) -> String {
    let sdists = files.iter().filter(|file| is_sdist(file)).count();
    let wheels = counted(files.len() - sdists, "wheel");
    if sdists == 0 { wheels } else { format!("{wheels} and {}", counted(sdists, "sdist")) }
}

/// Names the wheel that an error is about. What was quoted from it must not steer or flood the terminal.
pub(super) fn about(path: &Path, mut error: Error) -> Error {
    error.message = format!("{}: {}", name_of(path), error.message);
    for text in error.details.iter_mut().chain([&mut error.message]) {
        text.truncate(text.floor_char_boundary(LONGEST_LINE));
        *text = text.replace(char::is_control, "?");
    }
    error
}
