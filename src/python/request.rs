//! How a user names an interpreter: `3.9`, `3.9.18`, `3.13t`, `pypy3.9`, or a path.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use pep440_rs::Version;
use serde::{Serialize, Serializer};

use super::{Implementation, Interpreter};
use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Release(Release),
    Path(PathBuf),
}

/// A release of Python 3.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release {
    pub implementation: Implementation,
    pub minor: u32,
    pub patch: Option<u32>,
    pub free_threaded: bool,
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

    pub fn version(&self) -> Option<Version> {
        let Self::Release(release) = self else { return None };
        Some(Version::new([3, release.minor].into_iter().chain(release.patch).map(u64::from)))
    }

    /// Whether all that `other` admits is admitted by this one.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Release(wide), Self::Release(narrow)) => wide.covers(narrow),
            _ => self == other,
        }
    }
}

impl Release {
    pub(super) fn covers(&self, other: &Self) -> bool {
        *self == Self { patch: self.patch.and(other.patch), ..*other }
    }

    pub(super) fn series(self) -> Self {
        Self { patch: None, ..self }
    }

    pub(super) fn parse(text: &str) -> Result<Self> {
        let (implementation, rest) = match text.strip_prefix("pypy") {
            Some(rest) => (Implementation::PyPy, rest),
            None => (Implementation::CPython, text),
        };
        let (numbers, free_threaded) =
            rest.strip_suffix('t').map_or((rest, false), |numbers| (numbers, true));
        let numbers: Option<Vec<u32>> = numbers.split('.').map(|number| number.parse().ok()).collect();
        let (major, minor, patch) = match numbers.as_deref() {
            Some(&[major, minor]) => (major, minor, None),
            Some(&[major, minor, patch]) => (major, minor, Some(patch)),
            _ => {
                return Err(Error::input(format!("`{text}` does not name a Python")).hint(
                    "write a version such as 3.9, 3.9.18, 3.13t or pypy3.9, or a path with a `/` in it",
                ));
            }
        };
        let unsupported = |hint| Err(Error::input(format!("Python {text} is not supported")).hint(hint));
        match (major, minor) {
            (3, 1) => {
                unsupported("for 3.10, write \"3.10\" in quotes where you set it: some tools read it as 3.1")
            }
            (3, ..6) | (..3 | 4.., _) => unsupported("use CPython or PyPy 3.6 or later"),
            _ if free_threaded && (minor < 13 || implementation == Implementation::PyPy) => {
                unsupported("free-threaded builds begin with CPython 3.13t")
            }
            _ => Ok(Self { implementation, minor, patch, free_threaded }),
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

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pypy = if self.implementation == Implementation::PyPy { "pypy" } else { "" };
        let patch = self.patch.map(|patch| format!(".{patch}")).unwrap_or_default();
        write!(f, "{pypy}3.{}{patch}{}", self.minor, if self.free_threaded { "t" } else { "" })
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
