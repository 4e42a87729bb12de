//! Folders of the build machine in a wheel's text files.

use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::{Regex, regex};

use super::report::{Fault, Report};
use crate::error::{Error, Result};
use crate::system::process::check_interrupt;
use crate::system::suffix::is_c_family;

const BUILD_PATH: Fault = Fault {
    message: "some files name a folder of the build machine, which users do not have",
    cure: "make the path relative (to ${pcfiledir} in a .pc file; in CMake, install to a relative DESTINATION), \
        or leave the file out with `wheel.exclude`",
};

/// A file with a NUL this early is not text, and no more of it is read.
const START: u64 = 4096;
const CHUNK: u64 = 1 << 20;
/// Comments are recognised in so much of a C file.
const LONGEST_SOURCE: u64 = 64 << 20;
/// Chunks overlap by more than a path's length.
const OVERLAP: usize = 8192;

/// A shebang, or a line that tells pkg-config, libtool or CMake where something is.
static LOCATION: LazyLock<Regex> = LazyLock::new(|| {
    let pkg_config = r"\w*(?:prefix|dir) ?= ?'?|(?:Libs|Cflags).*[ :]-[LI]";
    let cmake = r#"[ \t]*(?:set\(_IMPORT_PREFIX|IMPORTED_[A-Z_]+|INTERFACE_[A-Z_]+) "(?:[^"\n]*;)?"#;
    Regex::new(&format!(r#"(?m-u)^(?:\A#! ?|{pkg_config}|{cmake})((?:[A-Z]:)?/[^\s"';]+)"#))
        .expect("a valid pattern")
});

/// A search of text files for the folders of this build.
pub struct Search(Regex);

impl Search {
    pub fn new(folders: &[&Path]) -> Result<Self> {
        // A folder such as /src is too common a word to go by.
        let spellings = folders.iter().filter(|folder| folder.components().count() > 2).map(|folder| {
            let text = folder.to_string_lossy();
            Vec::from_iter(text.split(['/', '\\']).map(regex::escape)).join(r"[/\\]{1,2}")
        });
        // The last choice matches nothing, for when there is no other.
        let any = Vec::from_iter(spellings.chain(["[a&&b]".to_owned()])).join("|");
        Regex::new(&any).map(Self).map_err(|error| Error::step(format!("cannot search for paths: {error}")))
    }

    pub fn check(&self, path: &str, mut file: impl Read, report: &mut Report) -> Result<()> {
        let mut text = Vec::new();
        file.by_ref().take(START).read_to_end(&mut text)?;
        if text.contains(&0) {
            return Ok(());
        }
        if is_c_family(Path::new(path)) {
            // Cython names its inputs in comments, where they do no harm.
            file.by_ref().take(LONGEST_SOURCE).read_to_end(&mut text)?;
            if self.0.is_match(&text) {
                blank_comments(&mut text);
            }
        }
        loop {
            check_interrupt()?;
            let is_last = file.by_ref().take(CHUNK).read_to_end(&mut text)? < CHUNK as usize;
            let found = self.0.find_iter(&text).find(|found| is_whole_path(&text, found.range(), is_last));
            if let Some(found) = found {
                report.warn(BUILD_PATH, format!("{path} has {}", String::from_utf8_lossy(found.as_bytes())));
            }
            if found.is_some() || is_last {
                return Ok(());
            }
            text.drain(..text.len() - OVERLAP);
        }
    }
}

/// Overwrites the comments of C code with spaces.
pub fn blank_comments(code: &mut [u8]) {
    // A literal may hold what looks like a comment.
    let tokens = regex!(r#"(?s-u)"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|/\*.*?\*/|//[^\n]*"#);
    let comments = tokens.find_iter(code).filter(|token| token.as_bytes().starts_with(b"/"));
    for comment in Vec::from_iter(comments.map(|comment| comment.range())) {
        code[comment].fill(b' ');
    }
}

/// Whether a match is the folder itself, and not a part of a longer name. An option such as `-I` may come before it.
fn is_whole_path(text: &[u8], found: std::ops::Range<usize>, is_last_chunk: bool) -> bool {
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let before = &text[..found.start];
    let follows_option = before.len() > 1 && before[before.len() - 2] == b'-';
    let starts_here = follows_option || !before.last().is_some_and(is_name);
    let ends_here = text.get(found.end).map_or(is_last_chunk, |next| !is_name(next));
    starts_here && ends_here
}

/// Whether other tools take locations from this member of a wheel.
pub fn holds_locations(path: &str) -> bool {
    [".pc", ".la", ".cmake"].iter().any(|suffix| path.ends_with(suffix)) || path.contains(".data/scripts/")
}

/// Where the build's folders are not known, any location outside the system's folders counts as one of them.
pub fn check_locations(path: &str, text: &[u8], report: &mut Report) {
    let mut locations =
        LOCATION.captures_iter(text).map(|found| String::from_utf8_lossy(&found[1]).into_owned());
    let is_in_system = |location: &str| {
        let top = location.split('/').nth(1).unwrap_or_default();
        ["usr", "bin", "sbin", "lib", "lib64", "etc", "System", "Library"].contains(&top)
    };
    if let Some(location) = locations.find(|location| !is_in_system(location))
        && !text.contains(&0)
    {
        report.warn(BUILD_PATH, format!("{path} has {location}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_found_whole_and_anywhere_in_text() {
        let search = Search::new(&[Path::new("/a b/tree"), Path::new("/src")]).unwrap();
        let padded = |count: u64| format!("{}/a b/tree/x", " ".repeat(count as usize));
        for (text, expected) in [
            ("prefix=/a b/tree", true),
            ("Cflags: -I/a b/tree/include", true),
            (r#"ROOT = "\\a b\\tree""#, true),
            (&padded(START + CHUNK - 4), true),
            (&padded(3 * CHUNK), true),
            ("/a b/tree2 /x/a b/tree /src/a.c", false),
            ("\0/a b/tree", false),
        ] {
            let mut report = Report::default();
            search.check("a.pc", text.as_bytes(), &mut report).unwrap();
            assert_eq!(report.warnings().count(), usize::from(expected), "{}", text.trim());
        }
    }
}
