//! What the checks keep of one binary, so that its file may go.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use crate::binary::{self, Code, Library};
use crate::bundle::family::Family;
use crate::bundle::name;
use crate::error::Result;
use crate::platform::Os;

/// abi3audit takes every symbol that starts with one of these for Python's.
const PYTHON: [&str; 2] = ["Py", "_Py"];
const INITIALISERS: [&str; 3] = ["PyInit_", "PyInitU_", "PyModExport"];

/// The code for one architecture in a file of a wheel.
pub struct Binary {
    /// In the wheel.
    pub path: String,
    pub os: Os,
    pub library: Library,
    pub(super) code: Code,
    /// Whether Python can import it.
    pub(super) has_initialiser: bool,
    /// Its other exports that start with `Py` or `_Py`.
    pub(super) python_exports: Vec<String>,
    /// Sorted hashes, since a library may export 100,000 long names.
    exports: Vec<u64>,
}

impl Binary {
    /// Empty unless the file is a program or a shared library in this system's format.
    pub fn read(path: &str, file: &Path, os: Os) -> Result<Vec<Self>> {
        let prefixes: &[&str] = if os == Os::Linux { &[""] } else { &PYTHON };
        let mut binaries = Vec::new();
        for (library, exports) in binary::symbols(file, os, prefixes)? {
            let mut hashes = Vec::from_iter(exports.iter().map(|symbol| hash(symbol)));
            hashes.sort_unstable();
            let (initialisers, python_exports): (Vec<_>, _) = exports
                .into_iter()
                .filter(|symbol| has_python_prefix(symbol))
                .partition(|symbol| INITIALISERS.iter().any(|start| symbol.starts_with(start)));
            // NVIDIA's libraries are huge, and nobody can build them again.
            let code =
                if Family::of(name::base(path)).is_some() { Code::default() } else { Code::read(file)? };
            binaries.push(Self {
                path: path.to_owned(),
                os,
                library,
                code,
                has_initialiser: !initialisers.is_empty(),
                python_exports,
                exports: hashes,
            });
        }
        Ok(binaries)
    }

    /// A program has a process of its own, so it cannot harm Python's.
    pub(super) fn is_program(&self) -> bool {
        self.library.is_program || self.code.is_program
    }

    pub(super) fn exports(&self, symbol: &str) -> bool {
        self.exports.binary_search(&hash(symbol)).is_ok()
    }
}

pub(super) fn has_python_prefix(symbol: &str) -> bool {
    PYTHON.iter().any(|start| symbol.starts_with(start))
}

/// Whether it is named as Python's C API is, which `Pyramid_new` is not.
pub(super) fn is_python_api(symbol: &str) -> bool {
    let rest = symbol.trim_start_matches('_').strip_prefix("Py");
    rest.is_some_and(|rest| rest.starts_with(|next: char| next == '_' || next.is_ascii_uppercase()))
}

fn hash(symbol: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    symbol.hash(&mut hasher);
    hasher.finish()
}
