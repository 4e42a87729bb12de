//! The Python and ABI parts of a wheel's tag. The platform part comes from its binaries.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::python::{Implementation, Interpreter};
use crate::wheel::{FileName, interpreter_in};

/// Which interpreters a wheel is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tag {
    /// `cp311-cp311`, `cp39-abi3` or `py3-none`.
    pub text: String,
    /// The minor version of the stable ABI.
    pub stable_abi: Option<u32>,
    /// Whether other interpreters can install the wheel too.
    pub is_shared: bool,
    /// Whether an older interpreter's abi3 wheel may stand in for this one, whichever version it starts at.
    pub takes_any_floor: bool,
    /// The minor version of `--abi3`, if it is that flag and not the project that chooses the stable ABI.
    #[serde(default)]
    pub forced_floor: Option<u32>,
}

impl Tag {
    /// The minor version of the oldest CPython that installs the wheel; 0 if any Python may.
    pub fn oldest_cpython(&self, interpreter: &Interpreter) -> u32 {
        let is_own = !self.is_shared && interpreter.implementation == Implementation::CPython;
        self.stable_abi.unwrap_or(if is_own { interpreter.minor } else { 0 })
    }

    /// Whether any Python installs the wheel, so that it can have no extension module.
    pub fn is_for_any_python(&self) -> bool {
        self.is_shared && self.stable_abi.is_none()
    }

    /// The minor version whose limited API whlfactory must turn on, since the project does not.
    pub fn forced_abi(&self) -> Option<u32> {
        self.forced_floor.and(self.stable_abi)
    }

    /// Whether cells with these two tags can have one wheel.
    pub fn is_same_wheel(&self, other: &Self) -> bool {
        let both_are_abi3 = self.stable_abi.is_some() && other.stable_abi.is_some();
        self == other || (self.takes_any_floor && both_are_abi3)
    }

    /// Whether a wheel that `builder` has made with this tag will do for `other`.
    ///
    /// Under PyPy many projects leave out their native code, so such a wheel is not taken for a CPython.
    pub fn covers(&self, builder: &Interpreter, other: &Interpreter) -> bool {
        let kind = |interpreter: &Interpreter| (interpreter.implementation, interpreter.free_threaded);
        let is_representative = builder.is_usual_cpython() || kind(builder) == kind(other);
        if !self.is_shared || !is_representative {
            return false;
        }
        let Ok(name) = FileName::parse(&format!("any-0-{}-any.whl", self.text)) else { return false };
        interpreter_in(&other.abi_tag).is_some_and(|other| name.serves(&other))
    }

    pub fn of_wheel(name: &FileName) -> Self {
        let is_abi3 = name.abis.iter().any(|abi| abi.starts_with("abi3"));
        let floors = name.pythons.iter().filter_map(|tag| tag.strip_prefix("cp3")?.parse().ok());
        Self {
            text: format!("{}-{}", name.pythons.join("."), name.abis.join(".")),
            stable_abi: if is_abi3 { floors.min() } else { None },
            is_shared: name.interpreters().is_empty(),
            takes_any_floor: false,
            forced_floor: None,
        }
    }

    pub fn new(py_api: &str, purelib: bool, interpreter: &Interpreter) -> Result<Self> {
        let parts: Vec<&str> = py_api.split('.').filter(|part| !part.is_empty()).collect();
        let number = |part: &str, prefix| part.strip_prefix(prefix)?.parse::<u32>().ok();
        let tag = |text, stable_abi, is_shared| Self {
            text,
            stable_abi,
            is_shared,
            takes_any_floor: false,
            forced_floor: None,
        };
        if parts.is_empty() && purelib {
            return Ok(tag("py3-none".to_owned(), None, true));
        }
        if !parts.is_empty() && parts.iter().all(|part| number(part, "py").is_some()) {
            return Ok(tag(format!("{py_api}-none"), None, true));
        }
        // The free-threaded stable ABI, `cp315t`, gets the interpreter's own tag, which is never wrong.
        if purelib || !parts.iter().all(|part| number(part.trim_end_matches('t'), "cp3").is_some()) {
            return Err(Error::input(format!("`wheel.py-api` cannot be {py_api:?} here")).hint(
                "write cp39 or the like for the stable ABI, or py3 for a wheel with no extension module",
            ));
        }
        let stable_abi = parts
            .iter()
            .find_map(|part| number(part, "cp3"))
            .filter(|minor| interpreter.is_usual_cpython() && *minor <= interpreter.minor);
        Ok(match stable_abi {
            Some(minor) => tag(format!("cp3{minor}-abi3"), stable_abi, true),
            None => tag(format!("{}-{}", interpreter.python_tag, interpreter.abi_tag), None, false),
        })
    }
}
