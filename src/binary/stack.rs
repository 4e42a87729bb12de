//! Takes from an ELF library a request for an executable stack that it has no use for.
//!
//! The linker makes that request for any assembly file that says nothing about the stack, and glibc 2.41 then refuses
//! to load the library. Compilers run code on the stack only to call a nested function through a pointer.

use std::path::Path;

use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian as LE, elf};
use regex::bytes::regex;

use crate::error::Result;

/// The place of the flags in a program header.
const FLAGS: usize = 4;

/// The file's bytes without the request. `None` if it makes none, or may need it, or is a program.
pub fn without_executable_stack(file: &Path) -> Result<Option<Vec<u8>>> {
    let mut bytes = fs_err::read(file)?;
    let Some(flags) = place_of_flags(&bytes) else { return Ok(None) };
    // The code that GCC writes to the stack ends in `jmp *%r11`. Other Fortran compilers write theirs piecemeal.
    if regex!(r"(?-u)\x49\xff\xe3|[Ff]lang[ -]|_FortranA|Intel\(R\) Fortran|nvfortran").is_match(&bytes) {
        return Ok(None);
    }
    bytes[flags] &= !(elf::PF_X.0 as u8);
    Ok(Some(bytes))
}

/// Where an x86-64 library has the flags of its executable stack.
fn place_of_flags(bytes: &[u8]) -> Option<usize> {
    let file = ElfFile64::<LE>::parse(bytes).ok()?;
    let header = file.elf_header();
    let segments = file.elf_program_headers();
    let has = |kind| segments.iter().any(|segment| segment.p_type(LE) == kind);
    if header.e_machine(LE) != elf::EM_X86_64 || header.e_type(LE) != elf::ET_DYN || has(elf::PT_INTERP) {
        return None;
    }
    let index = segments.iter().position(|segment| segment.p_type(LE) == elf::PT_GNU_STACK)?;
    Some(header.e_phoff(LE) as usize + index * size_of::<elf::ProgramHeader64<LE>>() + FLAGS)
}
