//! What only a binary's sections tell: which build it is, and which names it holds as text.

use std::borrow::Cow;
use std::path::Path;

use object::{File, Object, ObjectSection, ReadCache, ReadRef, SectionKind};
use regex::bytes::RegexSet;

use super::pe_edit::linked_names;
use crate::system::stamp::file_digest;

/// `None` for a file that is not one binary.
fn read<T>(file: &Path, look: impl FnOnce(&File<&ReadCache<std::fs::File>>) -> Option<T>) -> Option<T> {
    look(&File::parse(&ReadCache::new(std::fs::File::open(file).ok()?)).ok()?)
}

/// Whether two files are one library, although either may have been stripped or given other search paths.
pub fn is_same_build(one: &Path, other: &Path) -> bool {
    let compare = || {
        read(one, |one| {
            read(other, |other| match (one.build_id().ok()?, other.build_id().ok()?) {
                (Some(one), Some(other)) => Some(one == other),
                _ => Some(code(one)? == code(other)?),
            })
        })
    };
    one == other || compare().unwrap_or_else(|| file_digest(one).ok() == file_digest(other).ok())
}

/// The code, constants and variables. patchelf may move them, and rewrites the tables that hold addresses.
fn code<'a>(file: &File<'a, impl ReadRef<'a>>) -> Option<Vec<(Vec<u8>, &'a [u8])>> {
    use SectionKind::{Data, ReadOnlyData, ReadOnlyString, Text};
    let mut code = Vec::new();
    for section in file.sections() {
        if !matches!(section.kind(), Text | Data | ReadOnlyData | ReadOnlyString) {
            continue;
        }
        let name = section.name_bytes().ok()?;
        // MinGW's debug sections pass for constants. `strip` drops them, and may add a link to them.
        if ![&b".got"[..], b".debug", b".gnu_debug"].iter().any(|start| name.starts_with(start)) {
            code.push((name.to_vec(), section.data().ok()?));
        }
    }
    code.sort();
    Some(code)
}

/// The patterns that match in a binary's constants. The names that it links are not among those.
pub fn constants_matching(path: &Path, patterns: &RegexSet) -> Vec<usize> {
    let found = read(path, |file| {
        // Microsoft's linker puts the linked names among the constants.
        let linked = linked_names(&ReadCache::new(std::fs::File::open(path).ok()?));
        let holds_text =
            |name: &str| [".rodata", ".rdata", ".data"].iter().any(|start| name.starts_with(start));
        let mut found = Vec::new();
        for section in file.sections().filter(|section| section.name().is_ok_and(holds_text)) {
            let mut bytes = Cow::Borrowed(section.data().ok()?);
            let start = section.file_range().unwrap_or_default().0 as usize;
            for name in linked.iter().filter(|name| name.start >= start) {
                bytes.to_mut().get_mut(name.start - start..name.end - start).unwrap_or_default().fill(0);
            }
            found.extend(patterns.matches(&bytes));
        }
        Some(found)
    });
    found.unwrap_or_default()
}

/// Whether nvcc or a HIP compiler has put device code in it.
pub fn has_gpu_code(file: &Path) -> bool {
    // A section of a DLL has a name of at most eight letters.
    let is_device = |name: &str| [".nv_fatbin", ".nv_fatb", "__nv_relfatbin", ".hip_fatbin"].contains(&name);
    read(file, |file| Some(file.sections().any(|section| section.name().is_ok_and(is_device)))) == Some(true)
}
