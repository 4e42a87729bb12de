//! Says which wheel a finding is about.

use std::path::Path;

use crate::error::Error;
use crate::system::files::name_of;

const LONGEST_LINE: usize = 4096;

/// Names the wheel that an error is about. What was quoted from it must not steer or flood the terminal.
pub fn about(path: &Path, mut error: Error) -> Error {
    error.message = format!("{}: {}", name_of(path), error.message);
    for text in error.details.iter_mut().chain([&mut error.message]) {
        text.truncate(text.floor_char_boundary(LONGEST_LINE));
        *text = text.replace(char::is_control, "?");
    }
    error
}
