//! What the readers of the three formats share.

use super::library::Library;

/// A file of which only the parts that are asked for are read.
pub type Data<'a> = &'a object::ReadCache<fs_err::File>;
/// Why a file cannot be read.
pub type Failure = Box<dyn std::error::Error>;
/// A description, and the exports that start with one of the wanted prefixes.
pub type Parsed = (Library, Vec<String>);

pub fn is_wanted(symbol: &[u8], prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| symbol.starts_with(prefix.as_bytes()))
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
