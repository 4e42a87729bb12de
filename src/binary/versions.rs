//! The symbols that an ELF library defines under a version, as glibc and libstdc++ do.

use std::path::Path;

use object::read::elf::{ElfFile, FileHeader};
use object::{Endianness, FileKind, Object, ObjectSymbol, SymbolKind, elf};

use crate::error::{Error, Result};

/// A symbol that a library defines under a version.
pub struct Export {
    pub name: String,
    pub version: String,
    /// Whether new links get this version of it.
    pub is_default: bool,
    pub kind: SymbolKind,
    pub size: u64,
}

pub fn versioned_exports(library: &Path) -> Result<Vec<Export>> {
    let bytes = fs_err::read(library)?;
    let exports = match FileKind::parse(&*bytes) {
        Ok(FileKind::Elf32) => read::<elf::FileHeader32<Endianness>>(&bytes),
        _ => read::<elf::FileHeader64<Endianness>>(&bytes),
    };
    exports.map_err(|error| Error::step(format!("cannot read {}: {error}", library.display())))
}

fn read<Elf: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> object::Result<Vec<Export>> {
    let file = ElfFile::<Elf>::parse(bytes)?;
    let versions = file.elf_section_table().versions(file.endian(), bytes)?.unwrap_or_default();
    let mut exports = Vec::new();
    for symbol in file.dynamic_symbols().filter(|symbol| symbol.section_index().is_some()) {
        let index = versions.version_index(file.endian(), symbol.index());
        let Some(version) = versions.version(index.index())? else { continue };
        exports.push(Export {
            name: symbol.name()?.to_owned(),
            version: String::from_utf8_lossy(version.name()).into_owned(),
            is_default: !index.is_hidden(),
            kind: symbol.kind(),
            size: symbol.size(),
        });
    }
    Ok(exports)
}
