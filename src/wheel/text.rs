//! Text on its way into a metadata file.

use std::path::Path;

use crate::error::{Error, Result};
use crate::system::limits::TEXT_FILE;

/// A line break would end the field, and what follows would be read as another.
pub(super) fn one_line(value: &str) -> Result<&str> {
    if value.contains(['\n', '\r']) {
        return Err(Error::input(format!("{value:?} has a line break")).hint("write it on one line"));
    }
    Ok(value)
}

/// A UTF-8 file, with Unix line ends and no byte-order mark.
pub(super) fn read_text(path: &Path) -> Result<String> {
    Ok(unix_lines(&TEXT_FILE.read_text(path)?))
}

pub(super) fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}
