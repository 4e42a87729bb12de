//! Reads what a shared library or a program asks of the loader.

mod elf;
mod macho;
mod pe;
mod runtime;
mod x86;

use std::path::Path;

use object::{FileKind, ReadCache};

pub use self::runtime::Runtime;
pub use self::x86::Instructions;
use crate::error::{Error, Result};
use crate::platform::Os;

type Data<'a> = &'a ReadCache<fs_err::File>;
type Failure = Box<dyn std::error::Error>;
/// A description, and the exports that start with one of the wanted prefixes.
type Parsed = (Library, Vec<String>);

/// A program or a shared library, in terms that do not depend on its format.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Library {
    /// As `Platform::arch` spells it, or `machine N` for one that no wheel is built for.
    pub architecture: String,
    /// The x86-64 level (2 to 4) that it is marked as needing, if above the baseline.
    pub instruction_level: Option<u32>,
    /// The oldest macOS that it runs on.
    pub minimum_os: Option<(u32, u32)>,
    /// PE and Mach-O only: ELF does not tell a program from a library.
    pub is_program: bool,
    /// Or the install name. A DLL has none: Windows knows it by its file's name.
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// Those of `needed` that Windows loads only when they are first used.
    pub delayed: Vec<String>,
    /// The folders that the loader tries for it, as written: `$ORIGIN` and `@loader_path` are not expanded.
    pub search_paths: Vec<String>,
    /// ELF only: the symbol versions that it needs, such as `GLIBC_2.28`, each with the library that must define it.
    pub versions: Vec<Version>,
    /// For PE and Mach-O, only `symbols` gives any.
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
    let mut exports = Vec::from_iter(parse(path, None, symbol_prefixes)?.into_iter().flat_map(|it| it.1));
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
        |symbol: &String| INITIALISERS.iter().find_map(|it| symbol.strip_prefix(it)).map(str::to_owned);
    Ok(exports(path, &INITIALISERS)?.iter().filter_map(name).collect())
}

fn parse(path: &Path, os: Option<Os>, prefixes: &[&str]) -> Result<Vec<Parsed>> {
    use FileKind::*;
    let data = &ReadCache::new(fs_err::File::open(path)?);
    let allows = |format| os.is_none_or(|os| os == format);
    let (format, parsed) = match FileKind::parse(data) {
        Ok(kind @ (Elf32 | Elf64)) if allows(Os::Linux) => ("ELF", elf::read(data, kind, prefixes)),
        Ok(kind @ (Pe32 | Pe64)) if allows(Os::Windows) => ("PE", pe::read(data, kind, prefixes)),
        Ok(kind @ (MachO64 | MachOFat32 | MachOFat64)) if allows(Os::Macos) => {
            ("Mach-O", macho::read(data, kind, prefixes))
        }
        _ => return Ok(Vec::new()),
    };
    parsed.map_err(|error| Error::step(format!("cannot read {} as {format}: {error}", path.display())))
}

fn is_wanted(symbol: &[u8], prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| symbol.starts_with(prefix.as_bytes()))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
