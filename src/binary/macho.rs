//! The reader of macOS's format, thin and fat. Only 64-bit code counts: no supported Python loads any other.

use object::read::macho::{FatArch, LoadCommandVariant, MachHeader, MachOFatFile, MachOFile64};
use object::{BigEndian, Endianness, FileKind, Object, ObjectSymbol, ReadRef, macho};

use super::format::{Data, Failure, Parsed, is_wanted, text};
use super::library::{Import, Library};

/// A Java class starts as a fat file does, with its version in place of the number of architectures.
const FIRST_JAVA_VERSION: u32 = 45;

pub fn read(data: Data, kind: FileKind, prefixes: &[&str]) -> Result<Vec<Parsed>, Failure> {
    let ranges = match kind {
        FileKind::MachOFat32 => ranges::<macho::FatArch32>(data)?,
        FileKind::MachOFat64 => ranges::<macho::FatArch64>(data)?,
        _ => vec![(0, data.len().map_err(|()| "it has no length")?)],
    };
    let slices = ranges.into_iter().map(|(offset, size)| data.range(offset, size));
    let slices = slices.filter(|slice| FileKind::parse(*slice) == Ok(FileKind::MachO64));
    slices.filter_map(|slice| parse(slice, prefixes).transpose()).collect()
}

fn ranges<Fat: FatArch>(data: Data) -> Result<Vec<(u64, u64)>, Failure> {
    let header: &macho::FatHeader = data.read_at(0).map_err(|()| "it has no header")?;
    if header.nfat_arch.get(BigEndian) >= FIRST_JAVA_VERSION {
        return Ok(Vec::new());
    }
    Ok(MachOFatFile::<Fat>::parse(data)?.arches().iter().map(Fat::file_range).collect())
}

fn parse<'a>(data: impl ReadRef<'a>, prefixes: &[&str]) -> Result<Option<Parsed>, Failure> {
    let header = macho::MachHeader64::<Endianness>::parse(data, 0)?;
    let endian = header.endian()?;
    let kind = header.filetype(endian);
    if ![macho::MH_EXECUTE, macho::MH_DYLIB, macho::MH_BUNDLE].contains(&kind) {
        return Ok(None);
    }
    let architecture = match header.cputype(endian) {
        macho::CPU_TYPE_X86_64 => "x86_64".to_owned(),
        macho::CPU_TYPE_ARM64 => "aarch64".to_owned(),
        machine => format!("machine {}", machine.0),
    };
    let mut library = Library { architecture, is_program: kind == macho::MH_EXECUTE, ..Library::default() };
    let mut minimum = None;
    for command in header.load_commands(endian, data, 0)? {
        let command = command?;
        let string = |string| command.string(endian, string).map(text);
        match command.variant()? {
            LoadCommandVariant::Dylib(dylib) => library.needed.push(string(dylib.dylib.name)?),
            LoadCommandVariant::IdDylib(dylib) => library.soname = Some(string(dylib.dylib.name)?),
            LoadCommandVariant::Rpath(rpath) => library.search_paths.push(string(rpath.path)?),
            LoadCommandVariant::VersionMin(version) if command.cmd() == macho::LC_VERSION_MIN_MACOSX => {
                minimum = Some(version.version.get(endian));
            }
            LoadCommandVariant::BuildVersion(version, _)
                if version.platform.get(endian) == macho::PLATFORM_MACOS =>
            {
                minimum = Some(version.minos.get(endian));
            }
            _ => {}
        }
    }
    library.minimum_os = minimum.map(|version| (version.major().into(), version.minor().into()));

    let mut exports = Vec::new();
    if !prefixes.is_empty() {
        // C's names have an underscore in front.
        let wanted = |name: &[u8]| name.strip_prefix(b"_").filter(|name| is_wanted(name, prefixes)).map(text);
        let file = MachOFile64::<Endianness, _>::parse(data)?;
        for export in file.exports()? {
            exports.extend(export?.name().into_name().and_then(wanted));
        }
        for symbol in file.symbols().filter(ObjectSymbol::is_undefined) {
            let import = |name| Import { name, version: None, weak: symbol.is_weak() };
            library.imports.extend(wanted(symbol.name_bytes()?).map(import));
        }
    }
    Ok(Some((library, exports)))
}
