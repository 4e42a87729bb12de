//! Whether the compiles of an abi3 wheel kept to the limited API.
//!
//! Macros and inline functions of the full API read the fields of objects, which move between versions. They leave
//! no symbol behind, so only the build can tell.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::report::{Fault, Report};
use super::tags::USE_STABLE_ABI;

const UNLIMITED: Fault = Fault {
    message: "the tag says abi3, but some code was not compiled for that stable ABI, and may misread other Pythons' objects",
    cure: USE_STABLE_ABI,
};

static DEFINE: LazyLock<Regex> = LazyLock::new(|| {
    let start = r"(?:[-/]D ?Py_LIMITED_API=|(?m:^)[ \t]*#[ \t]*define[ \t]+Py_LIMITED_API[ \t]+)";
    Regex::new(&format!(r"{start}\(?0[xX]0?3([[:xdigit:]]{{2}})[[:xdigit:]]{{4}}")).expect("a valid pattern")
});

/// Turns what `check` has found into errors.
pub fn insist(report: &mut Report) {
    report.make_error(UNLIMITED);
}

/// `read` is the source and its headers. `python` holds the headers of Python and of the build requirements.
pub fn check(place: &str, command: &str, read: &[&Path], python: &Path, tagged: u32, report: &mut Report) {
    // From 3.8 on, Python.h includes this file unless Py_LIMITED_API is defined, wherever that is done.
    if read.iter().any(|file| file.ends_with("cpython/object.h")) {
        return report.warn(UNLIMITED, format!("{place} includes Python.h without Py_LIMITED_API"));
    }
    let Some(position) = read.iter().position(|file| file.ends_with("Python.h")) else { return };
    let oldest_in = |text: &str| {
        DEFINE.captures_iter(text).filter_map(|found| u32::from_str_radix(&found[1], 16).ok()).min()
    };
    // Compilers list headers in the order that they read them, and a later definition would have had no effect.
    let earlier = read[..position].iter().filter(|file| !file.starts_with(python));
    let mut texts = earlier.filter_map(|file| std::fs::read_to_string(file).ok());
    let minor = oldest_in(command).or_else(|| texts.find_map(|text| oldest_in(&text)));
    if let Some(minor) = minor.filter(|minor| *minor > tagged) {
        report.warn(
            UNLIMITED,
            format!("{place} has Py_LIMITED_API for 3.{minor}, and the tag says 3.{tagged}"),
        );
    }
}
