//! The ELF reader.

use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use object::{Endianness, elf};

use super::format::{Data, Failure, Parsed, is_wanted, text};
use super::library::{Import, Library, Version};
use crate::platform::{Platform, stack_is_executable_by_default};

pub fn read<Elf: FileHeader<Endian = Endianness>>(
    data: Data,
    prefixes: &[&str],
) -> Result<Vec<Parsed>, Failure> {
    let header = Elf::parse(data)?;
    let endian = header.endian()?;
    if ![elf::ET_DYN, elf::ET_EXEC].contains(&header.e_type(endian)) {
        return Ok(Vec::new());
    }
    let reader = Reader { data, endian, sections: header.sections(endian, data)? };
    let segments = header.program_headers(endian, data)?;
    let segment = |kind| segments.iter().find(|segment| segment.p_type(endian) == kind);
    if reader.sections.is_empty()
        && let Some(dynamic) = segment(elf::PT_DYNAMIC)
    {
        let entries = dynamic.dynamic(endian, data)?.unwrap_or_default();
        if entries.iter().any(|entry| entry.d_tag(endian) == elf::DT_NEEDED) {
            return Err("its section table was removed".into());
        }
    }
    // The note's number has another meaning on each processor.
    let is_x86_64 = header.e_machine(endian) == elf::EM_X86_64;
    let mut library = Library {
        architecture: architecture(header, endian),
        has_executable_stack: match segment(elf::PT_GNU_STACK) {
            Some(stack) => stack.p_flags(endian).contains(elf::PF_X),
            None => stack_is_executable_by_default(header.e_machine(endian)),
        },
        instruction_level: if is_x86_64 { reader.instruction_level()? } else { None },
        versions: reader.versions()?,
        ..Library::default()
    };
    reader.dynamic(&mut library)?;
    let exports = reader.symbols(&mut library, prefixes)?;
    Ok(vec![(library, exports)])
}

fn architecture<Elf: FileHeader<Endian = Endianness>>(header: &Elf, endian: Endianness) -> String {
    let machine = header.e_machine(endian);
    // Such code passes floating-point numbers in other registers than armv7l's does.
    if machine == elf::EM_ARM && header.e_flags(endian).0 & elf::EF_ARM_ABI_FLOAT_SOFT != 0 {
        return "armel".to_owned();
    }
    match Platform::of_elf(machine, header.is_class_64(), header.is_little_endian()) {
        Some(platform) => platform.arch,
        None => format!("machine {}", machine.0),
    }
}

struct Reader<'a, Elf: FileHeader> {
    data: Data<'a>,
    endian: Endianness,
    sections: SectionTable<'a, Elf, Data<'a>>,
}

impl<Elf: FileHeader<Endian = Endianness>> Reader<'_, Elf> {
    fn dynamic(&self, library: &mut Library) -> Result<(), Failure> {
        let Some((entries, link)) = self.sections.dynamic(self.endian, self.data)? else { return Ok(()) };
        let strings = self.sections.strings(self.endian, self.data, link)?;
        let mut rpath = None;
        let mut runpath = None;
        for entry in entries {
            let value = || entry.string(self.endian, strings).map(text);
            match entry.d_tag(self.endian) {
                elf::DT_NULL => break,
                elf::DT_NEEDED => library.needed.push(value()?),
                elf::DT_SONAME => library.soname = Some(value()?),
                elf::DT_RPATH => rpath = Some(value()?),
                elf::DT_RUNPATH => runpath = Some(value()?),
                _ => {}
            }
        }
        library.has_runpath = runpath.is_some();
        // The loader ignores DT_RPATH beside DT_RUNPATH.
        if let Some(paths) = runpath.or(rpath).filter(|paths| !paths.is_empty()) {
            library.search_paths = paths.split(':').map(str::to_owned).collect();
        }
        Ok(())
    }

    fn versions(&self) -> Result<Vec<Version>, Failure> {
        let mut versions = Vec::new();
        if let Some((mut needs, link)) = self.sections.gnu_verneed(self.endian, self.data)? {
            let strings = self.sections.strings(self.endian, self.data, link)?;
            while let Some((need, mut names)) = needs.next()? {
                let library = text(need.file(self.endian, strings)?);
                while let Some(name) = names.next()? {
                    let name = text(name.name(self.endian, strings)?);
                    versions.push(Version { library: library.clone(), name });
                }
            }
        }
        Ok(versions)
    }

    fn symbols(&self, library: &mut Library, prefixes: &[&str]) -> Result<Vec<String>, Failure> {
        let mut exports = Vec::new();
        let symbols = self.sections.symbols(self.endian, self.data, elf::SHT_DYNSYM)?;
        if symbols.is_empty() {
            return Ok(exports);
        }
        let strings = symbols.strings();
        let versions = self.sections.versions(self.endian, self.data)?.unwrap_or_default();
        for (index, symbol) in symbols.enumerate().filter(|(_, symbol)| !symbol.is_local()) {
            let name = symbol.name(self.endian, strings)?;
            let version = versions.version(versions.version_index(self.endian, index).index())?;
            // A program defines its copy of a library's variable, with the library's version.
            if symbol.is_undefined(self.endian) || version.is_some_and(|version| version.file().is_some()) {
                let version = version.map(|version| text(version.name()));
                library.imports.push(Import { name: text(name), version, weak: symbol.is_weak() });
            } else if is_wanted(name, prefixes) {
                exports.push(text(name));
            }
        }
        Ok(exports)
    }

    fn instruction_level(&self) -> Result<Option<u32>, Failure> {
        let section = self.sections.section_by_name(self.endian, b".note.gnu.property");
        let notes = section.map(|(_, section)| section.notes(self.endian, self.data)).transpose()?;
        for note in notes.flatten().into_iter().flatten() {
            for property in note?.gnu_properties(self.endian).into_iter().flatten() {
                let property = property?;
                if property.pr_type() == elf::GNU_PROPERTY_X86_ISA_1_NEEDED {
                    // One bit a level, from the baseline up.
                    let level = u32::BITS - property.data_u32(self.endian)?.leading_zeros();
                    return Ok(Some(level).filter(|level| *level > 1));
                }
            }
        }
        Ok(None)
    }
}
