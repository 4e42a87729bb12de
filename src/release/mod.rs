//! What happens to finished wheels, whoever built them: they are verified, indexed and published.

mod archive;
mod index;
mod publish;
mod verify;
mod wheel;

use std::path::{Path, PathBuf};

pub use index::index;
pub use publish::{Destination, Publisher};
pub use verify::{Checks, Verdict, verify};

use crate::error::{Error, Result};
use crate::system::files::{children, name_of};
use crate::system::limits::file_size;

/// How many items a finding lists.
const SHOWN: usize = 10;
const LONGEST_LINE: usize = 4096;

/// The wheels directly in a folder, in order of name. A wheel stands for itself.
pub fn wheels_in(path: &Path) -> Result<Vec<PathBuf>> {
    let mut files = if path.is_dir() { children(path) } else { vec![path.to_owned()] };
    files.retain(|file| file.exists() && file.extension().is_some_and(|extension| extension == "whl"));
    if files.is_empty() {
        return Err(Error::input(format!("there is no wheel in {}", path.display()))
            .hint("name the folder that holds the .whl files, such as dist"));
    }
    files.iter().filter(|file| !file.is_dir()).try_for_each(|file| file_size(file).map(drop))?;
    Ok(files)
}

/// One finding for all the items that have the same fault, if any has.
pub fn finding(fault: &str, items: impl IntoIterator<Item = String>, cure: &str) -> Option<Error> {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(SHOWN).collect();
    shown.extend(Some(items.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")));
    (!shown.is_empty()).then(|| Error::step(fault).details(shown).hint(cure))
}

/// Names the wheel that an error is about. What was quoted from it must not steer or flood the terminal.
fn about(path: &Path, mut error: Error) -> Error {
    error.message = format!("{}: {}", name_of(path), error.message);
    for text in error.details.iter_mut().chain([&mut error.message]) {
        text.truncate(text.floor_char_boundary(LONGEST_LINE));
        *text = text.replace(char::is_control, "?");
    }
    error
}
