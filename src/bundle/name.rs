//! The parts of a library's file name, such as `libcudnn_ops.so.9.1.0` or `cudnn_ops64_9.dll`.

use globset::{GlobBuilder, GlobMatcher};
use regex::{Regex, regex};

use crate::error::{Error, Result};
pub use crate::system::files::name_of as of;

/// A DLL's name in lower case: `nvinfer`, `nvinfer_10`, `nvrtc64_120_0`, or a glob that ends in `*`.
fn dll_parts() -> &'static Regex {
    regex!(r"(?s)^(?:lib)?(.*?)(?:64)?(?:_(\d[\d._]*)|_\*)?\*?\.\w+$")
}

/// What follows the last slash of either kind.
pub fn base(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

pub fn is_path(text: &str) -> bool {
    base(text) != text
}

/// Whether it is the name of something that Windows loads, and so has no case.
pub fn is_dll(name: &str) -> bool {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    ["dll", "pyd", "drv", "cpl", "exe"].iter().any(|known| known.eq_ignore_ascii_case(extension))
}

/// Whether two file names are equal. A DLL's case does not count.
pub fn same(one: &str, other: &str) -> bool {
    one == other || (is_dll(one) && one.to_lowercase() == other.to_lowercase())
}

/// The name up to `.so`, and the rest.
pub fn split(name: &str) -> (&str, &str) {
    let end = name.find(".so.").or(name.strip_suffix(".so").map(str::len));
    name.split_at(end.unwrap_or(name.len()))
}

/// The name less its version and extension, as Linux would have it: `libcudart` for `cudart64_12.dll` too.
pub fn stem(name: &str) -> String {
    match name.strip_suffix(".dylib") {
        Some(rest) => rest.split('.').next().unwrap_or(rest).to_owned(),
        None if is_dll(name) => dll_parts().replace(&name.to_lowercase(), "lib$1").into_owned(),
        None => split(name).0.to_owned(),
    }
}

/// Whether a file has a stem of the families' table.
pub fn has_stem(name: &str, pattern: &str) -> bool {
    matches(&if is_dll(name) { pattern.to_lowercase() } else { pattern.to_owned() }, &stem(name))
}

/// The numbers after `.so`, or at the end of a DLL's name, where 101 is 10.1.
pub fn version(name: &str) -> Vec<u32> {
    if !is_dll(name) {
        return numbers(split(name).1.trim_start_matches(".so."));
    }
    match numbers(&dll_parts().replace(&name.to_lowercase(), "$2").replace('_', "."))[..] {
        [joined @ 30..1000, ..] => vec![joined / 10, joined % 10],
        ref numbers => numbers.to_vec(),
    }
}

pub fn major(name: &str) -> Option<u32> {
    version(name).first().copied()
}

/// The leading numbers of a dotted version.
pub fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map_while(|number| number.parse().ok()).collect()
}

/// Whether a name matches a pattern of the tables, which holds at most one `*`.
pub fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}

/// Patterns for DLLs are in lower case.
pub fn matches_any(patterns: &[String], name: &str) -> bool {
    let name = if is_dll(name) { name.to_lowercase() } else { name.to_owned() };
    patterns.iter().any(|pattern| matches(pattern, &name))
}

/// The path of another file in the same folder of a wheel.
pub fn sibling(path: &str, file_name: &str) -> String {
    format!("{}{file_name}", &path[..path.len() - base(path).len()])
}

/// A glob of the recipe's `runtime` section.
pub fn glob(pattern: &str, any_case: bool) -> Result<GlobMatcher> {
    crate::system::limits::check_glob(pattern)?;
    let glob = GlobBuilder::new(pattern).literal_separator(true).case_insensitive(any_case).build();
    Ok(glob.map_err(|error| Error::input(format!("`runtime`: {error}")))?.compile_matcher())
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
        assert_eq!(stem("libomp.5.dylib"), "libomp");
    }

    #[test]
    fn dlls_have_the_stems_and_versions_of_their_linux_twins() {
        for (name, expected, numbers) in [
            ("cudart64_101.dll", "libcudart", &[10, 1][..]),
            ("CUDART64_12.DLL", "libcudart", &[12]),
            ("cudart32_110.dll", "libcudart32", &[11, 0]),
            ("nvrtc64_120_0.dll", "libnvrtc", &[12, 0]),
            ("nvrtc64_12*.dll", "libnvrtc", &[12]),
            ("nvrtc64_*.dll", "libnvrtc", &[]),
            ("nvrtc64_120_0.alt.dll", "libnvrtc64_120_0.alt", &[]),
            ("cupti64_2023.1.0.dll", "libcupti", &[2023, 1, 0]),
            ("nvinfer.dll", "libnvinfer", &[]),
            ("nvinfer_builder_resource_sm90_10.dll", "libnvinfer_builder_resource_sm90", &[10]),
            ("libgomp-1.dll", "libgomp-1", &[]),
        ] {
            assert_eq!((&*stem(name), &*version(name)), (expected, numbers), "{name}");
        }
    }
}
