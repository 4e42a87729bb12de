//! Which Python is meant, as in `3.9`, `3.9.18`, `3.13t` or `pypy3.9`.

use std::fmt;

use pep440_rs::{Version, VersionSpecifiers};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// The implementations of Python that wheels are built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Implementation {
    CPython,
    PyPy,
}

/// A release of Python 3, or with no `patch`, any release of that series.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release {
    pub implementation: Implementation,
    pub minor: u32,
    pub patch: Option<u32>,
    pub free_threaded: bool,
}

impl Release {
    pub(super) fn covers(&self, other: &Self) -> bool {
        *self == Self { patch: self.patch.and(other.patch), ..*other }
    }

    /// Python has one series a year, and the first alpha of 3.N comes late in the year 2010 + N.
    pub(super) fn is_yet_to_come(&self) -> bool {
        let years = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / (365 * 24 * 3600);
        u64::from(self.minor) + 2010 > (1970 + years).max(2026)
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

/// Whether `Requires-Python` allows any release of Python 3.`minor`.
pub(crate) fn allows_series(allowed: &VersionSpecifiers, minor: u32) -> bool {
    /// More patch releases than any Python has had.
    const PATCHES: u64 = 50;
    (0..PATCHES).any(|patch| allowed.contains(&Version::new([3, minor.into(), patch])))
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pypy = if self.implementation == Implementation::PyPy { "pypy" } else { "" };
        let patch = self.patch.map(|patch| format!(".{patch}")).unwrap_or_default();
        write!(f, "{pypy}3.{}{patch}{}", self.minor, if self.free_threaded { "t" } else { "" })
    }
}
