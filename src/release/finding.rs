//! Words the faults that are found in wheels.

use std::path::Path;

use crate::error::Error;
use crate::system::files::name_of;

/// How many items a finding lists.
pub const SHOWN: usize = 10;
const LONGEST_LINE: usize = 4096;

/// One finding for all the items that have the same fault, if any has.
pub fn finding(fault: &str, items: impl IntoIterator<Item = String>, cure: &str) -> Option<Error> {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(SHOWN).collect();
    shown.extend(Some(items.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")));
    (!shown.is_empty()).then(|| Error::step(fault).details(shown).hint(cure))
}

/// Names the wheel that an error is about. What was quoted from it must not steer or flood the terminal.
pub fn about(path: &Path, mut error: Error) -> Error {
    error.message = format!("{}: {}", name_of(path), error.message);
    for text in error.details.iter_mut().chain([&mut error.message]) {
        text.truncate(text.floor_char_boundary(LONGEST_LINE));
        *text = text.replace(char::is_control, "?");
    }
    error
}
