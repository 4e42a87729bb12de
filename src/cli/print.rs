//! The only writes to standard output and standard error.

use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;

use crate::error::Error;
use crate::system::process::secrets::mask;

static WRITE_FAILURE: OnceLock<String> = OnceLock::new();

/// Prints text for people to standard output.
pub fn print_text(text: &str) {
    print_data(&mask(text));
}

/// Prints paths and names for scripts, which need them whole. A reader that has left, such as `head`, is no failure.
pub fn print_data(text: &str) {
    if let Err(error) = writeln!(std::io::stdout(), "{text}")
        && error.kind() != std::io::ErrorKind::BrokenPipe
    {
        WRITE_FAILURE.get_or_init(|| error.to_string());
    }
}

pub fn print_path(path: &Path) {
    print_data(&path.to_string_lossy());
}

pub fn print_message(line: &str) {
    // There is nowhere left to complain.
    let _ = writeln!(std::io::stderr(), "{}", mask(line));
}

/// Why standard output lacks some of what was printed.
pub fn failure() -> Option<Error> {
    WRITE_FAILURE.get().map(|cause| Error::step(format!("cannot write to standard output: {cause}")))
}
