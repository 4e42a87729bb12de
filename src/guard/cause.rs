//! Why a file compiles again, in words that lead to the cure.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::error::first_few;

/// The options of GCC, MSVC and clang-cl that name a folder of headers.
pub const INCLUDE_OPTIONS: [&str; 8] =
    ["-I", "-isystem", "-idirafter", "-iquote", "/I", "-external:I", "/external:I", "-imsvc"];

/// What makes a compile run again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cause {
    /// Its command line has lost and gained these options.
    Command { removed: Vec<String>, added: Vec<String> },
    /// The object's own name changed, and nothing else did.
    Renamed,
    /// It reads this file, which has changed.
    File(String),
    /// The dependency log lacks some of its headers, which may be Python's.
    HiddenHeaders,
    /// The build tool's own words, and the cure.
    Reported { words: String, cure: String },
    /// Nothing that the switch did explains it.
    Unknown,
}

impl Cause {
    /// What changed between two commands, apart from the names of the object and its dependency file.
    pub fn between(before: &str, after: &str) -> Self {
        let [before, after] = [before, after].map(options);
        if before == after { Self::Renamed } else { Self::of_options(&before, &after) }
    }

    pub fn of_options(before: &[String], after: &[String]) -> Self {
        let only = |these: &[String], those: &[String]| {
            let those: HashSet<&String> = those.iter().collect();
            these.iter().filter(|word| !those.contains(word)).cloned().collect()
        };
        Self::Command { removed: only(before, after), added: only(after, before) }
    }

    pub fn reported(words: impl Into<String>, cure: &str) -> Self {
        Self::Reported { words: words.into(), cure: cure.to_owned() }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Command { removed, added } => {
                let change = match (first_few(removed), first_few(added)) {
                    (old, new) if old.is_empty() && new.is_empty() => "its options were reordered".to_owned(),
                    (old, new) if old.is_empty() => format!("{new} was added"),
                    (old, new) if new.is_empty() => format!("{old} was removed"),
                    (old, new) => format!("{old} became {new}"),
                };
                format!("their command line changed: {change}")
            }
            Self::Reported { words, .. } => words.clone(),
            Self::Renamed => "their target's name or folder changed".to_owned(),
            Self::File(path) => format!("a file that they include changed: {path}"),
            Self::HiddenHeaders => "Ninja is not told whether they include Python's headers".to_owned(),
            Self::Unknown => "whlfactory cannot prove that what they read is unchanged".to_owned(),
        }
    }

    pub fn hint(&self) -> &str {
        match self {
            Self::Command { removed, added } => match added.iter().chain(removed).next() {
                Some(word) if word.starts_with("-D") || word.starts_with("/D") => {
                    "set this definition for the extension module's own sources alone"
                }
                Some(word) if INCLUDE_OPTIONS.iter().any(|option| word.starts_with(option)) => {
                    "take Python's folders from FindPython, or add this one to the extension module's target alone"
                }
                _ => "set this option on the extension module's target alone",
            },
            Self::Reported { cure, .. } => cure,
            Self::Renamed => "keep Python's version out of the target's name; OUTPUT_NAME can have it",
            Self::File(_) => {
                "keep what changes in that file to the module's sources; if it is a time, set SOURCE_DATE_EPOCH"
            }
            Self::HiddenHeaders => "remove -MMD from their flags",
            Self::Unknown => {
                "look for a source or header that is written during the build, or whose time is in the future"
            }
        }
    }
}

/// A command's options, each joined to its value, less those that name its outputs.
fn options(command: &str) -> Vec<String> {
    let mut words = shlex::Shlex::new(command);
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        match word.as_str() {
            "-o" | "-MT" | "-MF" => {
                words.next();
            }
            _ if word.starts_with("/Fo") || word.starts_with("/Fd") => {}
            "-isystem" | "-include" => options.push(format!("{word} {}", words.next().unwrap_or_default())),
            _ => options.push(word),
        }
    }
    options
}
