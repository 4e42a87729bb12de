//! The symbols that binaries take from Python, against the interpreters that the wheel's tag promises.

use std::collections::BTreeSet;
use std::path::Path;

use pep440_rs::VersionSpecifiers;

use super::binary::{Binary, has_python_prefix, is_python_api};
use super::report::{Fault, Report};
use super::stable_abi;
use crate::bundle::name;
use crate::error::first_few;
use crate::platform::Os;
use crate::python::{allows_series, versioned_suffix};
use crate::wheel::FileName;

pub(super) const USE_STABLE_ABI: &str = "define Py_LIMITED_API as the tag's version (in CMake, with USE_SABI \
    ${SKBUILD_SABI_VERSION}), or remove `wheel.py-api` to get a wheel for each interpreter";

const UNSTABLE: Fault = Fault {
    message: "the tag says abi3, but the code uses symbols outside the stable ABI",
    cure: USE_STABLE_ABI,
};
const TOO_NEW: Fault = Fault {
    message: "the code needs a later stable ABI than its abi3 tag says",
    cure: "raise the tag's version (`wheel.py-api`), or define Py_LIMITED_API as that version",
};
const LOOKALIKE: Fault = Fault {
    message: "abi3audit will take some symbols for Python's, and find them outside the stable ABI",
    cure: "hide them with -fvisibility=hidden, or give them names that do not start with Py",
};
const NO_ABI: Fault = Fault {
    message: "the tag says `none`, for any Python, but the code uses Python's C API",
    cure: "set `wheel.py-api` to cp39 or the like for the stable ABI, or remove it to get a wheel for each interpreter",
};
const OTHER_KIND: Fault = Fault {
    message: "some code was compiled for another kind of interpreter than the tag says",
    cure: "compile it with this interpreter's headers, and keep prebuilt modules out of the wheel",
};

/// What a free-threaded interpreter's `Py_DECREF` calls, and no other interpreter has.
const FREE_THREADED: [&str; 2] = ["_Py_DecRefShared", "_Py_MergeZeroLocalRefcount"];
/// Other interpreters' `Py_DECREF` calls this.
const DEALLOC: &str = "_Py_Dealloc";

/// The interpreters that install a wheel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    /// CPython from the minor version `tagged`, or from `oldest` if `Requires-Python` shuts out some.
    StableAbi {
        tagged: u32,
        oldest: u32,
    },
    AnyPython,
    Cpython {
        free_threaded: bool,
    },
    PyPy,
    /// Another implementation, or several kinds at once.
    Unknown,
}

impl Promise {
    pub fn of(name: &FileName, requires_python: Option<&str>) -> Self {
        let floors = name.pythons.iter().filter_map(|tag| tag.strip_prefix("cp3")?.parse::<u32>().ok());
        let is_stable = name.abis.iter().any(|abi| abi.starts_with("abi3"));
        if is_stable && let Some(tagged) = floors.min() {
            let allowed = requires_python.and_then(|text| text.parse::<VersionSpecifiers>().ok());
            let is_allowed =
                |minor: &u32| allowed.as_ref().is_none_or(|allowed| allows_series(allowed, *minor));
            return Self::StableAbi { tagged, oldest: (tagged..100).find(is_allowed).unwrap_or(tagged) };
        }
        match &name.interpreters()[..] {
            [] if name.abis == ["none"] && name.pythons.iter().all(|tag| tag.starts_with("py")) => {
                Self::AnyPython
            }
            [one] if one.starts_with("pypy") => Self::PyPy,
            // A free-threaded interpreter installs `cp313-none` too.
            [one] if name.abis != ["none"] => Self::Cpython { free_threaded: one.ends_with('t') },
            _ => Self::Unknown,
        }
    }
}

pub fn check(binaries: &[&Binary], promise: &Promise, report: &mut Report) {
    let libraries = || binaries.iter().filter(|binary| !binary.is_program());
    let own = BTreeSet::from_iter(libraries().flat_map(|binary| &binary.python_exports));
    let is_for_one_interpreter = matches!(promise, Promise::Cpython { .. } | Promise::PyPy);
    for binary in libraries() {
        // The suffix keeps every other interpreter from importing such a module.
        if !is_for_one_interpreter && versioned_suffix(Path::new(&binary.path)).is_some() {
            continue;
        }
        let imports = PythonImports::of(binary, &own);
        // A package may hold one build for each interpreter, in folders of which it chooses one.
        let is_other_build = |other: &&Binary| {
            other.path != binary.path && name::base(&other.path) == name::base(&binary.path)
        };
        let is_only_module = || binary.has_initialiser && !libraries().any(is_other_build);
        match *promise {
            Promise::StableAbi { tagged, oldest } => imports.check_stable_abi(tagged, oldest, report),
            Promise::AnyPython if !imports.needed.is_empty() => {
                imports.report_any_use(is_only_module(), report)
            }
            Promise::Cpython { .. } | Promise::PyPy if is_only_module() => {
                imports.check_kind(*promise, report)
            }
            _ => {}
        }
    }
}

/// The symbols that one binary imports and that are named like Python's.
struct PythonImports<'a> {
    binary: &'a Binary,
    /// Those that the interpreter must have.
    needed: BTreeSet<&'a str>,
    /// Those that are weak, or are defined in the wheel, or only look like Python's.
    optional: Vec<&'a str>,
}

impl<'a> PythonImports<'a> {
    /// `own` are the symbols that the wheel's libraries define.
    fn of(binary: &'a Binary, own: &BTreeSet<&String>) -> Self {
        let mut imports = Self { binary, needed: BTreeSet::new(), optional: Vec::new() };
        for import in binary.library.imports.iter().filter(|import| has_python_prefix(&import.name)) {
            if !import.weak && is_python_api(&import.name) && !own.contains(&import.name) {
                imports.needed.insert(&import.name);
            } else {
                imports.optional.push(&import.name);
            }
        }
        imports
    }

    fn check_stable_abi(&self, tagged: u32, oldest: u32, report: &mut Report) {
        let unstable = self.unstable();
        if !unstable.is_empty() {
            report.fail(UNSTABLE, self.evidence(&unstable));
        }
        if let Some(symbols) = added_after(oldest, &self.needed) {
            report.fail(TOO_NEW, self.evidence(&[&symbols]));
        } else if let Some(symbols) = added_after(tagged, self.needed.iter().chain(&self.optional)) {
            report.warn(TOO_NEW, self.evidence(&[&symbols]));
        }
        check_lookalikes(self.binary, self.optional.clone(), report);
    }

    /// Reports the use of the C API in a wheel for any Python.
    fn report_any_use(&self, is_only_module: bool, report: &mut Report) {
        let unstable = self.unstable();
        if is_only_module && !unstable.is_empty() {
            report.fail(NO_ABI, self.evidence(&unstable));
        } else {
            report.warn(NO_ABI, self.evidence(&self.needed_where(|_| true)));
        }
    }

    /// Checks that a module is for the promised one of CPython, free-threaded CPython and PyPy.
    fn check_kind(&self, promise: Promise, report: &mut Report) {
        let is_for_pypy = |symbol: &str| symbol.contains("PyPy");
        let is_free_threaded = promise == Promise::Cpython { free_threaded: true };
        let foreign = match promise {
            Promise::PyPy if self.needed.iter().any(|symbol| is_for_pypy(symbol)) => Vec::new(),
            Promise::PyPy => self.needed_where(|symbol| stable_abi::added(symbol).is_some()),
            _ if is_free_threaded => self.needed_where(is_for_pypy),
            _ => self.needed_where(|symbol| is_for_pypy(symbol) || FREE_THREADED.contains(&symbol)),
        };
        if !foreign.is_empty() {
            report.fail(OTHER_KIND, self.evidence(&foreign));
        } else if is_free_threaded && self.needed.contains(DEALLOC) && !self.needed.contains(FREE_THREADED[0])
        {
            report.warn(OTHER_KIND, format!("{} counts references as if it held the GIL", self.binary.path));
        }
    }

    fn unstable(&self) -> Vec<&'a str> {
        self.needed_where(|symbol| stable_abi::added(symbol).is_none())
    }

    fn needed_where(&self, test: impl Fn(&str) -> bool) -> Vec<&'a str> {
        self.needed.iter().copied().filter(|symbol| test(symbol)).collect()
    }

    fn evidence(&self, symbols: &[&str]) -> String {
        format!("{} uses {}", self.binary.path, first_few(symbols))
    }
}

/// The first few of the symbols that joined the stable ABI after 3.`minor`, newest first.
fn added_after<'a>(minor: u32, symbols: impl IntoIterator<Item = &'a &'a str>) -> Option<String> {
    let added = symbols.into_iter().filter_map(|symbol| Some((stable_abi::added(symbol)?, symbol)));
    let added = BTreeSet::from_iter(added.filter(|(added, _)| *added > minor));
    let named = added.iter().rev().map(|(added, symbol)| format!("{symbol} (3.{added})"));
    (!added.is_empty()).then(|| first_few(named))
}

/// abi3audit goes by names alone, so it also refuses symbols that do no harm. It reads only `.so` and `.pyd` files.
fn check_lookalikes<'a>(binary: &'a Binary, imports: Vec<&'a str>, report: &mut Report) {
    let mut symbols = BTreeSet::from_iter(imports);
    if binary.os == Os::Linux {
        symbols.extend(binary.python_exports.iter().map(String::as_str));
    }
    symbols.retain(|symbol| stable_abi::added(symbol).is_none());
    if !symbols.is_empty() && [".so", ".pyd"].iter().any(|suffix| binary.path.ends_with(suffix)) {
        report.warn(LOOKALIKE, format!("{} has {}", binary.path, first_few(symbols)));
    }
}
