//! Reads what a shared library or a program asks of the loader.

mod code;
mod debug;
mod elf;
mod format;
mod library;
mod macho;
mod pe;
mod pe_edit;
mod sections;
mod stack;
mod strip;
mod unversion;
mod versions;
mod x86;

use std::path::Path;

use object::elf::{FileHeader32, FileHeader64};
use object::pe::{ImageNtHeaders32, ImageNtHeaders64};
use object::{Endianness, FileKind, ReadCache};

pub use self::code::Code;
pub(crate) use self::debug::debug_information;
use self::format::Parsed;
pub use self::library::{Import, Library, Version};
pub(crate) use self::pe_edit::{file_version, renamable_imports, rename_imports};
pub(crate) use self::sections::{constants_matching, has_gpu_code, is_same_build};
pub(crate) use self::stack::without_executable_stack;
pub(crate) use self::strip::stripped;
pub(crate) use self::unversion::without_versions;
pub(crate) use self::versions::{Export, versioned_exports};
pub use self::x86::Instructions;
use crate::error::{Error, Result};
use crate::platform::Os;

impl Library {
    /// `None` for anything but a program or shared library. Only the headers and symbol tables are read.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        Ok(parse(path, None, &[])?.into_iter().next().map(|(library, _)| library))
    }

    /// One for each architecture in the file. Empty unless it has this system's format.
    pub fn read_for(path: &Path, os: Os) -> Result<Vec<Self>> {
        Ok(parse(path, Some(os), &[])?.into_iter().map(|(library, _)| library).collect())
    }
}

/// The symbols that a binary exports and that start with one of the prefixes. Empty for any other file.
pub fn exports(path: &Path, symbol_prefixes: &[&str]) -> Result<Vec<String>> {
    let parsed = parse(path, None, symbol_prefixes)?;
    let mut exports = Vec::from_iter(parsed.into_iter().flat_map(|(_, exports)| exports));
    exports.sort();
    exports.dedup();
    Ok(exports)
}

/// Like `Library::read_for`, with the exports and imports that start with one of the prefixes. ELF gives all imports.
pub fn symbols(path: &Path, os: Os, prefixes: &[&str]) -> Result<Vec<(Library, Vec<String>)>> {
    parse(path, Some(os), prefixes)
}

/// The extension modules that a binary can initialise.
pub fn modules(path: &Path) -> Result<Vec<String>> {
    const INITIALISERS: [&str; 2] = ["PyInit_", "PyModExport_"];
    let name =
        |symbol: &String| INITIALISERS.iter().find_map(|start| symbol.strip_prefix(start)).map(str::to_owned);
    Ok(exports(path, &INITIALISERS)?.iter().filter_map(name).collect())
}

fn parse(path: &Path, os: Option<Os>, prefixes: &[&str]) -> Result<Vec<Parsed>> {
    use FileKind::*;
    let data = &ReadCache::new(fs_err::File::open(path)?);
    let allows = |format| os.is_none_or(|os| os == format);
    let (format, parsed) = match FileKind::parse(data) {
        Ok(Elf32) if allows(Os::Linux) => ("ELF", elf::read::<FileHeader32<Endianness>>(data, prefixes)),
        Ok(Elf64) if allows(Os::Linux) => ("ELF", elf::read::<FileHeader64<Endianness>>(data, prefixes)),
        Ok(Pe32) if allows(Os::Windows) => ("PE", pe::read::<ImageNtHeaders32>(data, prefixes)),
        Ok(Pe64) if allows(Os::Windows) => ("PE", pe::read::<ImageNtHeaders64>(data, prefixes)),
        Ok(kind @ (MachO64 | MachOFat32 | MachOFat64)) if allows(Os::Macos) => {
            ("Mach-O", macho::read(data, kind, prefixes))
        }
        _ => return Ok(Vec::new()),
    };
    parsed.map_err(|error| Error::step(format!("cannot read {} as {format}: {error}", path.display())))
}
