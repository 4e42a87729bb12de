//! The parts of a library's file name, such as `libcudnn_ops.so.9.1.0`.

use std::path::Path;

/// What follows the last slash.
pub fn base(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The name up to `.so`, and the rest.
pub fn split(name: &str) -> (&str, &str) {
    let end = name.find(".so.").or(name.strip_suffix(".so").map(str::len));
    name.split_at(end.unwrap_or(name.len()))
}

pub fn stem(name: &str) -> &str {
    split(name).0
}

/// The numbers after `.so`.
pub fn version(name: &str) -> Vec<u32> {
    numbers(split(name).1.trim_start_matches(".so."))
}

pub fn major(name: &str) -> Option<u32> {
    version(name).first().copied()
}

/// The leading numbers of a dotted version.
pub fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map_while(|number| number.parse().ok()).collect()
}

/// For the tables' patterns, which hold at most one `*`.
pub fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}

pub fn matches_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_apart() {
        assert_eq!(split("libglib-2.0.so.0"), ("libglib-2.0", ".so.0"));
        assert_eq!(split("liba.solver.so"), ("liba.solver", ".so"));
        assert_eq!(split("tool"), ("tool", ""));
        assert_eq!(version("libnvrtc-builtins.so.12.9"), [12, 9]);
        assert_eq!(major("libcore.so"), None);
    }
}
