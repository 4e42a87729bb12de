//! Turns zig's `compiler_rt` into a `libgcc`.
//!
//! zig's has simple versions of `memcpy`, `sin` and many more, for programs with no C library. They are all in one
//! object, so a module that needs one division would lose the C library's faster and more exact ones.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;
use object::{File, Object, ObjectSection, ObjectSymbol};

use crate::error::{Error, Result};

/// The one object of zig's `archive`, in which each function of the `c_libraries` has become an undefined symbol.
pub fn without_c_library(archive: &Path, c_libraries: &[PathBuf]) -> Result<Vec<u8>> {
    let unreadable =
        |error: object::Error| Error::step(format!("cannot read {}: {error}", archive.display()));
    let mut provided = HashSet::new();
    for library in c_libraries {
        provided.extend(defined_in(&fs_err::read(library)?).map_err(unreadable)?);
    }
    // glibc keeps some of libgcc's own functions only for old programs.
    provided.retain(|name| !name.starts_with("__") || name.contains("_chk"));
    undefine(&fs_err::read(archive)?, &provided).map_err(unreadable)
}

fn defined_in(library: &[u8]) -> object::Result<Vec<String>> {
    let file = File::parse(library)?;
    let defined = file.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
    defined.map(|symbol| Ok(symbol.name()?.to_owned())).collect()
}

fn undefine(archive: &[u8], names: &HashSet<String>) -> object::Result<Vec<u8>> {
    let member = ArchiveFile::parse(archive)?.members().next().expect("zig's archive has an object")?;
    let original = member.data(archive)?;
    let file = File::parse(original)?;
    let table = file.section_by_name(".symtab").and_then(|section| section.file_range());
    let start = table.expect("an object has symbols").0 as usize;
    // An entry's size, and the place of its kind. All of it but the name and the kind becomes zero.
    let (size, kind_at) = if file.is_64() { (24, 4) } else { (16, 12) };
    let mut changed = original.to_vec();
    for symbol in file.symbols().filter(|symbol| symbol.is_global()) {
        if names.contains(symbol.name()?) {
            let entry = &mut changed[start + symbol.index().0 * size..][..size];
            let kind = entry[kind_at];
            entry[4..].fill(0);
            entry[kind_at] = kind;
        }
    }
    Ok(changed)
}
