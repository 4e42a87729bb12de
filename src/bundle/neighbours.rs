//! The files that a library may open by a path from its own place, such as plug-ins and data.

use std::path::Path;

use super::name;
use super::place::Folder;
use crate::binary;
use crate::contents::Contents;
use crate::error::Result;
use crate::platform::Os;

/// The functions that tell a library where it is, or that look for a file from there, by the starts of their names.
const LOCATORS: [&str; 8] = [
    "dladdr",
    "dlinfo",
    "dl_iterate_phdr",
    "dlopen",
    "dlmopen",
    "GetModuleFileName",
    "GetMappedFileName",
    "LoadLibraryEx",
];

/// Whether the library in `file` has the means to find files from its own place.
pub fn can_locate_itself(file: &Path, os: Os) -> Result<bool> {
    let libraries = binary::symbols(file, os, &LOCATORS)?;
    let mut imports = libraries.iter().flat_map(|(library, _)| &library.imports);
    Ok(imports.any(|import| LOCATORS.iter().any(|start| import.name.starts_with(start))))
}

/// The other files in the package of the library at `path`, but for Python's source and the files for linking.
///
/// Outside any package, it gives those of the whole wheel.
pub fn of<'a>(path: &str, contents: &'a Contents) -> Vec<&'a str> {
    let folder = Folder::of(path);
    let is_near = |other: &str| folder.package().is_none_or(|it| Folder::of(other).package() == Some(it));
    let paths = contents.iter().map(|(other, _)| other);
    paths.filter(|other| *other != path && is_near(other) && !is_for_tools(other)).collect()
}

fn is_for_tools(path: &str) -> bool {
    let suffixes = [".py", ".pyi", ".pyx", ".pxd", ".typed", ".cmake", ".pc", ".a", ".lib"];
    suffixes.iter().any(|suffix| name::base(path).ends_with(suffix))
}
