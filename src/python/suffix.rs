//! Tells from a module's file name which interpreter it is for.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::Interpreter;

static VERSIONED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\.(cpython-3\d+[a-z]*|cp3\d+t?|pypy3\d*-pp\d+)(-[\w-]+)?\.(so|pyd)\b")
        .expect("a valid pattern")
});

/// The suffix that ties a file to one interpreter, such as `.cpython-311-x86_64-linux-gnu.so`.
pub fn versioned_suffix(path: &Path) -> Option<&str> {
    VERSIONED.find(path.file_name()?.to_str()?).map(|found| found.as_str())
}

impl Interpreter {
    pub fn is_foreign_module(&self, path: &Path) -> bool {
        versioned_suffix(path).is_some_and(|suffix| suffix != self.ext_suffix)
    }
}
