//! What an ELF file's code asks of the processor, and does to the process that loads it.

use std::collections::BTreeSet;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::LazyLock;

use object::read::elf::{Dyn, FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable};
use object::{Endian, Endianness, FileKind, ReadCache, ReadRef, elf};
use regex::bytes::{Regex, regex};

use super::format::{Data, Failure};
use super::x86::Instructions;
use crate::error::{Error, Result};

/// How much of a table or of the debug strings is read. Constructors and compilers' options come early in them.
const MOST_READ: u64 = 1 << 20;

/// The constructors that GCC links for these options, in x86 and aarch64 code.
static CONSTRUCTORS: LazyLock<[(Regex, &str); 2]> = LazyLock::new(|| {
    let fast_math =
        r"\x0f\xae\x5c\x24.{1,12}\x40\x80\x00\x00.{0,8}\x0f\xae\x54\x24|\x00\x20\xa0\x52\x00\x44\x1b\xd5";
    let precision = r"\xd9\x7c\x24.{1,20}\xd9\x6c\x24";
    [(fast_math, "-ffast-math or -Ofast"), (precision, "-mpc32, -mpc64 or -mpc80")].map(|(code, options)| {
        (Regex::new(&format!("(?s-u)^.{{0,8}}(?:{code})")).expect("a valid pattern"), options)
    })
});

/// What the code in an ELF file shows of how it was compiled and linked. All is false or empty for any other file.
#[derive(Clone, Debug, Default)]
pub struct Code {
    pub is_program: bool,
    /// The link options whose constructors change how the whole process calculates.
    pub float_options: Vec<&'static str>,
    /// Whether its debug information says that it was compiled with `-march=native`.
    pub records_native: bool,
    /// x86-64 only.
    pub instructions: Instructions,
}

impl Code {
    pub fn read(path: &Path) -> Result<Self> {
        let data = &ReadCache::new(fs_err::File::open(path)?);
        match FileKind::parse(data) {
            Ok(FileKind::Elf32) => parse::<elf::FileHeader32<Endianness>>(data, path),
            Ok(FileKind::Elf64) => parse::<elf::FileHeader64<Endianness>>(data, path),
            _ => Ok(Self::default()),
        }
        .map_err(|error| Error::step(format!("cannot read {} as ELF: {error}", path.display())))
    }
}

fn parse<Elf: FileHeader<Endian = Endianness>>(data: Data, path: &Path) -> Result<Code, Failure> {
    let header = Elf::parse(data)?;
    let endian = header.endian()?;
    let segments = header.program_headers(endian, data)?;
    let entries =
        segments.iter().find_map(|segment| segment.dynamic(endian, data).transpose()).transpose()?;
    // The loader tells a debugger of the libraries through this entry, which only programs have.
    let is_program =
        entries.is_none_or(|entries| entries.iter().any(|entry| entry.d_tag(endian) == elf::DT_DEBUG));
    let sections = header.sections(endian, data)?;
    let range = |name: &str| sections.section_by_name(endian, name.as_bytes())?.1.file_range(endian);
    let start = |name| range(name).and_then(|(at, size)| data.read_bytes_at(at, size.min(MOST_READ)).ok());
    // GCC records `-march=native` as the processor's name and a list of its features, which starts with MMX.
    let native = regex!(r"(?-u) -m(?:arch|cpu)=native| -march=[\w-]+ -mmmx -m");
    let records_native =
        [".GCC.command.line", ".debug_str"].into_iter().filter_map(start).any(|text| native.is_match(text));
    let mut found = Code { is_program, records_native, ..Code::default() };
    for address in constructors(&sections, endian, data) {
        let code =
            segments.iter().filter(|segment| segment.p_type(endian) == elf::PT_LOAD).find_map(|segment| {
                let (offset, size) = segment.file_range(endian);
                let inside =
                    address.checked_sub(segment.p_vaddr(endian).into()).filter(|inside| *inside < size)?;
                data.read_bytes_at(offset.checked_add(inside)?, (size - inside).min(48)).ok()
            });
        let known = CONSTRUCTORS.iter().filter(|(pattern, _)| pattern.is_match(code.unwrap_or_default()));
        found.float_options.extend(known.map(|(_, options)| options));
    }
    if header.e_machine(endian) == elf::EM_X86_64
        && let Some((offset, size)) = range(".text")
    {
        // `data` would keep all that it reads in memory.
        let mut code = fs_err::File::open(path)?;
        code.seek(SeekFrom::Start(offset))?;
        found.instructions = Instructions::count(code.take(size))?;
    }
    Ok(found)
}

/// The constructors' addresses. Some linkers write them in the list itself, and others only in its relocations.
fn constructors<'a, Elf: FileHeader<Endian = Endianness>>(
    sections: &SectionTable<'a, Elf, Data<'a>>,
    endian: Endianness,
    data: Data<'a>,
) -> BTreeSet<u64> {
    let of_kind = |kind| sections.iter().filter(move |section| section.sh_type(endian) == kind);
    let start = |section: &Elf::SectionHeader| {
        let (offset, size) = section.file_range(endian).unwrap_or_default();
        data.read_bytes_at(offset, size.min(MOST_READ)).unwrap_or_default()
    };
    let Some(list) = of_kind(elf::SHT_INIT_ARRAY).next() else { return BTreeSet::new() };
    let mut addresses = BTreeSet::new();
    if Elf::is_type_64_sized() {
        addresses.extend(start(list).as_chunks().0.iter().map(|bytes| endian.read_u64(*bytes)));
    } else {
        addresses.extend(start(list).as_chunks().0.iter().map(|bytes| u64::from(endian.read_u32(*bytes))));
    }
    let first: u64 = list.sh_addr(endian).into();
    let places = first..first.saturating_add(list.sh_size(endian).into());
    let relocations = of_kind(elf::SHT_RELA).take(1).map(start).flat_map(|bytes| {
        let count = bytes.len() / size_of::<Elf::Rela>();
        bytes.read_slice_at::<Elf::Rela>(0, count).unwrap_or_default()
    });
    let relocated = relocations.filter(|relocation| places.contains(&relocation.r_offset(endian).into()));
    addresses.extend(relocated.map(|relocation| relocation.r_addend(endian).into().cast_unsigned()));
    addresses
}
