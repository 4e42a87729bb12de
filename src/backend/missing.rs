//! Tells from a failed build's messages which outside library it has missed.

use regex::regex;

use crate::error::Error;

/// Headers that come from Python's packages, by their folders.
const PYTHON_PACKAGES: [&str; 3] = ["numpy", "pybind11", "nanobind"];

/// Adds the cure to the error's hint, if its details say that a header or a library was not found.
pub fn suggest_library(mut error: Error) -> Error {
    let Some(cure) = cure(&error.details.join("\n")) else { return error };
    error.hint = Some(match &error.hint {
        Some(hint) if hint.contains("--with") => return error,
        Some(hint) => format!("{cure}. Otherwise, {hint}"),
        None => cure,
    });
    error
}

fn cure(messages: &str) -> Option<String> {
    // A build's own search names the library best, and a header that is missed later may only follow from it.
    let patterns = [
        regex!(r"(?i)(?:not|unable to) find (?<name>[\w+-]+)-config\b"),
        regex!(r"(?<name>[\w+-]+)-config: (?:command )?not found"),
        regex!(r"error: '?(?<name>[\w+./-]+\.(?:h|hh|hpp|hxx))(?:: No such file|' file not found)"),
        regex!(r#"(?:Cannot open include|cannot open source) file:? ['"](?<name>[\w+./-]+)['"]"#),
        regex!(r"(?:cannot find|unable to find library|library not found for) -l(?<name>[\w+-]+)"),
        regex!(r#"(?:No package '|Package '|ERROR: Dependency ")(?<name>[\w+.-]+)['"].* found"#),
        regex!(r"(?m)CMake Error.*\n\s*Could NOT find (?<name>[\w+-]+)"),
        regex!(r#"CMake Error.*\n(?:.*\n){0,4}.*package configuration file provided by "(?<name>[\w+-]+)""#),
    ];
    let missing = patterns.iter().find_map(|pattern| pattern.captures(messages)?.name("name"))?.as_str();
    let name = missing.split(['/', '.', '_']).next()?.to_lowercase();
    if name.is_empty() || name.starts_with("python") {
        return None;
    }
    if PYTHON_PACKAGES.contains(&&*name) {
        return Some(format!("add {name} to the build's requirements, and its headers to the include path"));
    }
    Some(format!(
        "{missing} was not found. For an outside library, install it, or give its name on conda-forge, \
        as in --with {name}"
    ))
}
