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
        if let Some(tagged) = floors.min().filter(|_| name.abis.iter().any(|abi| abi.starts_with("abi3"))) {
            let allowed = requires_python.and_then(|text| text.parse::<VersionSpecifiers>().ok());
            let is_allowed = |minor: &u32| allowed.as_ref().is_none_or(|it| allows_series(it, *minor));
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
    // The suffix keeps every other interpreter from importing such a module.
    for binary in libraries().filter(|binary| {
        matches!(promise, Promise::Cpython { .. } | Promise::PyPy)
            || versioned_suffix(Path::new(&binary.path)).is_none()
    }) {
        let imports = binary.library.imports.iter().filter(|import| has_python_prefix(&import.name));
        let (needed, others): (Vec<_>, Vec<_>) =
            imports.partition(|it| !it.weak && is_python_api(&it.name) && !own.contains(&it.name));
        let needed = BTreeSet::from_iter(needed.iter().map(|import| import.name.as_str()));
        // A package may hold one build for each interpreter, in folders of which it chooses one.
        let has_other_build = || {
            libraries()
                .any(|other| other.path != binary.path && name::base(&other.path) == name::base(&binary.path))
        };
        let uses = |symbols: &[&str]| format!("{} uses {}", binary.path, first_few(symbols));
        let among =
            |test: &dyn Fn(&str) -> bool| Vec::from_iter(needed.iter().copied().filter(|it| test(it)));
        let unstable = among(&|symbol| stable_abi::added(symbol).is_none());
        match *promise {
            Promise::StableAbi { tagged, oldest } => {
                let optional = Vec::from_iter(others.iter().map(|import| import.name.as_str()));
                if !unstable.is_empty() {
                    report.fail(UNSTABLE, uses(&unstable));
                }
                if let Some(symbols) = added_after(oldest, &needed) {
                    report.fail(TOO_NEW, uses(&[&symbols]));
                } else if let Some(symbols) = added_after(tagged, needed.iter().chain(&optional)) {
                    report.warn(TOO_NEW, uses(&[&symbols]));
                }
                check_lookalikes(binary, optional, report);
            }
            Promise::AnyPython if needed.is_empty() => {}
            Promise::AnyPython if binary.has_initialiser && !unstable.is_empty() && !has_other_build() => {
                report.fail(NO_ABI, uses(&unstable));
            }
            Promise::AnyPython => report.warn(NO_ABI, uses(&among(&|_| true))),
            Promise::Cpython { .. } | Promise::PyPy if binary.has_initialiser && !has_other_build() => {
                let is_for_pypy = |symbol: &str| symbol.contains("PyPy");
                let foreign = match *promise {
                    Promise::PyPy if needed.iter().any(|symbol| is_for_pypy(symbol)) => Vec::new(),
                    Promise::PyPy => among(&|symbol| stable_abi::added(symbol).is_some()),
                    Promise::Cpython { free_threaded: true } => among(&is_for_pypy),
                    _ => among(&|symbol| is_for_pypy(symbol) || FREE_THREADED.contains(&symbol)),
                };
                if !foreign.is_empty() {
                    report.fail(OTHER_KIND, uses(&foreign));
                } else if *promise == (Promise::Cpython { free_threaded: true })
                    && needed.contains(DEALLOC)
                    && !needed.contains(FREE_THREADED[0])
                {
                    report
                        .warn(OTHER_KIND, format!("{} counts references as if it held the GIL", binary.path));
                }
            }
            _ => {}
        }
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
    let exports = binary.python_exports.iter().map(String::as_str).filter(|_| binary.os == Os::Linux);
    let symbols = BTreeSet::from_iter(exports.chain(imports).filter(|it| stable_abi::added(it).is_none()));
    if !symbols.is_empty() && [".so", ".pyd"].iter().any(|suffix| binary.path.ends_with(suffix)) {
        report.warn(LOOKALIKE, format!("{} has {}", binary.path, first_few(symbols)));
    }
}
