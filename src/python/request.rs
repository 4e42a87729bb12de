//! How a user names an interpreter: `3.9`, `3.9.18`, `3.13t`, `pypy3.9`, or a path.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use pep440_rs::Version;
use serde::{Serialize, Serializer};

use super::Interpreter;
use super::release::{Implementation, Release};
use crate::error::{Error, Result};
use crate::platform::Platform;

/// The interpreter that a user asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Release(Release),
    Path(PathBuf),
}

impl Request {
    pub fn admits(&self, interpreter: &Interpreter) -> bool {
        match self {
            Self::Release(release) => release.covers(&interpreter.release()),
            Self::Path(path) => {
                path.canonicalize().is_ok_and(|real| interpreter.executable.canonicalize().ok() == Some(real))
            }
        }
    }

    /// Whether it is a version, or the path of a program that may be for this platform.
    pub fn may_serve(&self, platform: &Platform) -> bool {
        let Self::Path(path) = self else { return true };
        // A script is taken for this machine's.
        super::foreign::platform_of(path).unwrap_or_else(Platform::host).has_binaries_of(platform)
    }

    /// From a name such as `cp313t` or `pypy39`, as wheels have it.
    pub fn of_tag(tag: &str) -> Option<Self> {
        tag.trim_start_matches("cp").replacen('3', "3.", 1).parse().ok()
    }

    /// Its name in that spelling. `None` for a path.
    pub fn tag(&self) -> Option<String> {
        let Self::Release(release) = self else { return None };
        let name = if release.implementation == Implementation::CPython { "cp" } else { "pypy" };
        Some(format!("{name}3{}{}", release.minor, if release.free_threaded { "t" } else { "" }))
    }

    pub fn version(&self) -> Option<Version> {
        let Self::Release(release) = self else { return None };
        Some(Version::new([3, release.minor].into_iter().chain(release.patch).map(u64::from)))
    }

    /// Whether it names a series of Python that cannot exist yet.
    pub(crate) fn is_yet_to_come(&self) -> bool {
        matches!(self, Self::Release(release) if release.is_yet_to_come())
    }

    /// Whether all that `other` admits is admitted by this one.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Release(wide), Self::Release(narrow)) => wide.covers(narrow),
            _ => self == other,
        }
    }
}

impl FromStr for Request {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.contains(std::path::is_separator) {
            Ok(Self::Path(text.into()))
        } else {
            Release::parse(text.trim()).map(Self::Release)
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Release(release) => release.fmt(f),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}

impl Serialize for Request {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(text: &str) -> Request {
        text.parse().unwrap()
    }

    #[test]
    fn requests_print_as_written() {
        for text in ["3.6", "3.10", "3.9.18", "3.13t", "3.13.1t", "pypy3.9", "./venv/bin/python"] {
            assert_eq!(request(text).to_string(), text);
        }
        assert_eq!(request("pypy3.10").version().unwrap().to_string(), "3.10");
        assert_eq!(request("/bin/python").version(), None);
    }

    #[test]
    fn a_series_covers_its_own_releases_alone() {
        assert!(request("3.9").covers(&request("3.9.18")));
        for (wide, narrow) in [("3.9.18", "3.9"), ("3.9.1", "3.9.18"), ("3.9", "pypy3.9"), ("3.13", "3.13t")]
        {
            assert!(!request(wide).covers(&request(narrow)), "{wide} {narrow}");
        }
    }

    #[test]
    fn refusals_give_the_cure() {
        for (text, cure) in [
            ("3.1", "\"3.10\""),
            ("2.7", "3.6 or later"),
            ("3.5", "3.6 or later"),
            ("3.12t", "3.13t"),
            ("3", "such as"),
            ("", "such as"),
            ("graalpy3.11", "such as"),
        ] {
            assert!(text.parse::<Request>().unwrap_err().hint.unwrap().contains(cure), "{text}");
        }
    }
}
