//! Reads what a shared library or a program asks of the loader.

mod elf;

use std::path::Path;

use crate::error::Result;

/// A program or a shared library, in terms that do not depend on its format.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Library {
    /// As `Platform::arch` spells it, or `machine N` for one that no wheel is built for.
    pub architecture: String,
    /// The x86-64 level (2 to 4) that it is marked as needing, if above the baseline.
    pub instruction_level: Option<u32>,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// The folders that the loader tries for it, as written: `$ORIGIN` is not expanded.
    pub search_paths: Vec<String>,
    /// The symbol versions that it needs, such as `GLIBC_2.28`, each with the library that must define it.
    pub versions: Vec<Version>,
    pub imports: Vec<Import>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub library: String,
    pub name: String,
}

/// A symbol that another file must define.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    pub name: String,
    pub version: Option<String>,
    pub weak: bool,
}

impl Library {
    /// `None` for anything but an ELF program or shared library. Only the headers and symbol tables are read.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        Ok(elf::read(path, &[])?.map(|(library, _)| library))
    }
}

/// The symbols that a binary exports and that start with one of the prefixes. Empty for any other file.
pub fn exports(path: &Path, symbol_prefixes: &[&str]) -> Result<Vec<String>> {
    Ok(elf::read(path, symbol_prefixes)?.map(|(_, exports)| exports).unwrap_or_default())
}
