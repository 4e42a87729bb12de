//! The limits on input, which docs/reference.md lists. Each is far above real use, and keeps a run's memory and time small.

use std::fmt::Display;
use std::io::Read;
use std::path::Path;

use bytesize::{GIB, KIB, MIB};
use toml::de::{DeTable, DeValue};

use crate::error::{Error, Result};

/// The most of something that whlfactory takes, and what to do about more.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub most: u64,
    /// What is counted, in the plural.
    unit: &'static str,
    cure: &'static str,
}

const BYTES: &str = "bytes";
const RIGHT_FILE: &str = "check that it is the right file";
const SHORTEN: &str = "make it shorter";
const SPLIT: &str = "split the recipe into several";
const LEAVE_OUT: &str = "leave out what is not needed, or split the distribution";

/// A recipe or `pyproject.toml`.
pub const SETTINGS_FILE: Limit = Limit::new(MIB, BYTES, RIGHT_FILE);
/// A readme, a licence, a template, or a file of the project that is read for what it declares.
pub const TEXT_FILE: Limit = Limit::new(16 * MIB, BYTES, RIGHT_FILE);
/// A file that is held whole: a script whose first line changes, a page of an index, RECORD.
pub const LARGE_FILE: Limit = Limit::new(64 * MIB, BYTES, RIGHT_FILE);
pub const NESTING: Limit = Limit::new(100, "levels", "write it with less nesting");
/// A name, a version, a specifier, a licence expression, a glob or a regular expression.
pub const EXPRESSION: Limit = Limit::new(4 * KIB, BYTES, SHORTEN);
/// Each level of a glob is several of the regular expression that it becomes.
const GLOB_NESTING: Limit = Limit::new(16, "levels", "write it as several patterns");
const REQUIREMENT: Limit = Limit::new(16 * KIB, BYTES, "write it with a shorter marker");

pub const RECIPE_VALUES: Limit = Limit::new(50_000, "values", "use fewer aliases, and globs for long lists");
pub const RECIPE_TEXT: Limit = Limit::new(4 * MIB, BYTES, "use fewer aliases of long values");
pub const RECIPE_COPIES: Limit = Limit::new(128 * MIB, BYTES, SPLIT);
/// Linux passes no longer argument or variable to a program.
pub const VALUE: Limit = Limit::new(128 * KIB, BYTES, "put long text in a file, and name the file");
pub const FILLED_TEXT: Limit = Limit::new(256 * MIB, BYTES, "use fewer long values, or fewer cells");
pub const COMMAND_LINES: Limit = Limit::new(1000, "lines", "put it in a script, and run that");
pub const VARIABLES: Limit = Limit::new(256, "variables", "set fewer, or match several with one pattern");
pub const FLAVOURS: Limit = Limit::new(256, "flavours", SPLIT);
pub const PYTHONS: Limit = Limit::new(100, "interpreters", "name each one once");
pub const PLATFORMS: Limit = Limit::new(100, "platforms", "name each one once");
pub const CELLS: Limit = Limit::new(2048, "cells", "choose some with --flavour and --python");
pub const OVERRIDES: Limit = Limit::new(256, "overrides", "join those that have the same condition");

pub const METADATA_FIELDS: Limit = Limit::new(100_000, "fields", "list fewer requirements and classifiers");
/// The licences and other files beside METADATA, together.
pub const DIST_INFO: Limit = Limit::new(64 * MIB, BYTES, "name fewer files in `license-files`");
/// METADATA, WHEEL or `entry_points.txt` in a wheel.
pub const WHEEL_TEXT: Limit = Limit::new(8 * MIB, BYTES, SHORTEN);
/// No file system takes a longer name.
pub const TAG: Limit = Limit::new(255, BYTES, SHORTEN);
/// The members of an archive, or the files that a glob walks through.
pub const FILES: Limit = Limit::new(250_000, "files", LEAVE_OUT);
pub const MEMBER_NAME: Limit = Limit::new(KIB, BYTES, SHORTEN);
pub const ZIP_DIRECTORY: Limit = Limit::new(64 * MIB, BYTES, LEAVE_OUT);
pub const WHEEL_CONTENTS: Limit = Limit::new(32 * GIB, BYTES, LEAVE_OUT);
pub const SDIST_CONTENTS: Limit = Limit::new(16 * GIB, BYTES, LEAVE_OUT);
/// What a tar file says of one member.
pub const TAR_HEADER: Limit = Limit::new(MIB, BYTES, RIGHT_FILE);

/// Ninja's manifest with all that it includes, or one of its logs.
pub const NINJA_FILE: Limit = Limit::new(GIB, BYTES, "build fewer targets, or run without --resume");
pub const NINJA_INCLUDES: Limit = Limit::new(100, "included files", "check that none includes itself");

impl Limit {
    const fn new(most: u64, unit: &'static str, cure: &'static str) -> Self {
        Self { most, unit, cure }
    }

    /// This limit on what an archive unpacks to, lowered to a hundred times the archive. Any may hold a GiB.
    pub fn for_archive_of(self, size: u64) -> Self {
        Self { most: size.saturating_mul(100).clamp(GIB, self.most), ..self }
    }

    pub fn check(self, what: impl Display, amount: impl TryInto<u64>) -> Result<()> {
        if amount.try_into().is_ok_and(|amount| amount <= self.most) {
            Ok(())
        } else {
            Err(self.refusal(what))
        }
    }

    /// Checks the length of some text, which is a `kind` of thing.
    pub fn check_text(self, kind: &str, text: &str) -> Result<()> {
        self.check(Quoted(kind, text), text.len())
    }

    pub fn refusal(self, what: impl Display) -> Error {
        let units = [(GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")];
        let fitting = units.into_iter().find(|(size, _)| self.unit == BYTES && self.most >= *size);
        let (size, unit) = fitting.unwrap_or((1, self.unit));
        Error::input(format!("{what} is over the limit of {} {unit}", self.most / size)).hint(self.cure)
    }

    /// A whole file.
    pub fn read(self, path: &Path) -> Result<Vec<u8>> {
        let size = file_size(path)?;
        self.check(path.display(), size)?;
        // It may grow, and the files in /proc state no size.
        let mut bytes = Vec::with_capacity(size as usize);
        fs_err::File::open(path)?.take(self.most + 1).read_to_end(&mut bytes)?;
        self.check(path.display(), bytes.len())?;
        Ok(bytes)
    }

    /// A whole UTF-8 file, less its byte-order mark.
    pub fn read_text(self, path: &Path) -> Result<String> {
        let text = String::from_utf8(self.read(path)?)
            .map_err(|_| Error::input(format!("{} is not UTF-8", path.display())).hint("save it as UTF-8"))?;
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    }

    /// A file that is only searched, in whatever encoding. One that is absent is empty.
    pub fn read_lossy(self, path: &Path) -> Result<String> {
        let bytes = if path.exists() && !path.is_dir() { self.read(path)? } else { Vec::new() };
        Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
    }
}

/// Refuses what is not a regular file: opening a pipe waits for a writer, and a device may have no end.
pub fn file_size(path: &Path) -> Result<u64> {
    let metadata = fs_err::metadata(path)?;
    if !metadata.is_file() {
        return Err(Error::input(format!("{} is not a regular file", path.display()))
            .hint("put a file there, in place of the folder, pipe or device"));
    }
    Ok(metadata.len())
}

/// Call it before any parser sees a requirement: they recurse at each bracket.
pub fn check_requirement(text: &str) -> Result<()> {
    REQUIREMENT.check_text("the requirement", text)?;
    NESTING.check(Quoted("the requirement", text), depth(text, '(', ')'))
}

/// Call it before globset sees a pattern: it panics on one that is too large for a regular expression.
pub fn check_glob(pattern: &str) -> Result<()> {
    EXPRESSION.check_text("the pattern", pattern)?;
    // A closing brace may be escaped or in a class, and then closes nothing.
    let can_hide = pattern.contains(['\\', '[']);
    let depth = if can_hide { pattern.matches('{').count() } else { depth(pattern, '{', '}') };
    GLOB_NESTING.check(Quoted("the pattern", pattern), depth)
}

/// Call it before TOML is read into values. toml limits brackets and dotted keys, and not the two multiplied.
pub fn check_toml(what: impl Display, text: &str) -> Result<()> {
    let (table, _syntax_errors) = DeTable::parse_recoverable(text);
    // Taken apart one level at a time, since dropping it whole would recurse too.
    let mut pending = vec![(DeValue::Table(table.into_inner()), 0)];
    let mut deepest = 0;
    while let Some((value, depth)) = pending.pop() {
        deepest = depth.max(deepest);
        match value {
            DeValue::Table(table) => {
                pending.extend(table.into_iter().map(|(_, inner)| (inner.into_inner(), depth + 1)));
            }
            DeValue::Array(array) => {
                pending.extend(array.into_iter().map(|inner| (inner.into_inner(), depth + 1)))
            }
            _ => {}
        }
    }
    NESTING.check(what, deepest)
}

/// How deep the brackets in a text nest.
fn depth(text: &str, open: char, close: char) -> usize {
    let mut depth = 0_usize;
    let mut deepest = 0;
    for c in text.chars() {
        if c == open {
            depth += 1;
        } else if c == close {
            depth = depth.saturating_sub(1);
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// A kind of text, and enough of it to find it by.
struct Quoted<'a>(&'a str, &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} that starts {:?}", self.0, String::from_iter(self.1.chars().take(40)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_reach_the_limit_and_not_pass_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(MIB).unwrap();
        assert_eq!(SETTINGS_FILE.read(file.path()).unwrap().len() as u64, MIB);
        file.as_file().set_len(MIB + 1).unwrap();
        assert!(SETTINGS_FILE.read(file.path()).unwrap_err().message.ends_with("over the limit of 1 MiB"));
    }

    #[test]
    fn every_glob_within_the_limits_compiles() {
        let nested = |depth| "{a,*".repeat(depth) + &"}".repeat(depth);
        for pattern in [nested(16), "*?".repeat(2048), "**/a/".repeat(800), "{a,b}".repeat(800)] {
            check_glob(&pattern).unwrap();
            assert_eq!(globset::Glob::new(&pattern).unwrap().compile_matcher().glob().glob(), pattern);
        }
        for pattern in [nested(17), "{[}]".repeat(17), "a".repeat(4097)] {
            assert!(check_glob(&pattern).is_err());
        }
    }
}
