//! Shows where in a file an error is.

use std::path::Path;

/// A place in a file, its line, and a mark under the column. Both count from 1.
pub fn excerpt(path: &Path, text: &str, line: usize, column: usize) -> String {
    const WIDTH: usize = 160;
    let place = format!("--> {}:{line}:{column}", path.display());
    match text.lines().nth(line.saturating_sub(1)) {
        Some(shown) if shown.len() <= WIDTH && column <= WIDTH => {
            format!("{place}\n{line} | {shown}\n{} | {:>column$}", " ".repeat(line.to_string().len()), "^")
        }
        _ => place,
    }
}
