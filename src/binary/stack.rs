//! Takes from an ELF library a request for an executable stack that it has no use for.
//!
//! The linker makes that request for any assembly file that says nothing about the stack, and glibc 2.41 then refuses
//! to load the library. Compilers run code on the stack only to call a nested function through a pointer.

use std::mem::offset_of;
use std::path::Path;

use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, FileKind, elf};
use regex::bytes::regex;

use crate::error::Result;

/// The file's bytes without the request. `None` if it makes none, or may need it, or is a program.
pub fn without_executable_stack(file: &Path) -> Result<Option<Vec<u8>>> {
    let mut bytes = fs_err::read(file)?;
    let place = if FileKind::parse(&*bytes) == Ok(FileKind::Elf32) {
        let flags = offset_of!(elf::ProgramHeader32<Endianness>, p_flags);
        needless_request::<elf::FileHeader32<Endianness>>(&bytes, flags)
    } else {
        let flags = offset_of!(elf::ProgramHeader64<Endianness>, p_flags);
        needless_request::<elf::FileHeader64<Endianness>>(&bytes, flags)
    };
    let Some(place) = place else { return Ok(None) };
    bytes[place] &= !(elf::PF_X.0 as u8);
    Ok(Some(bytes))
}

/// The place of the byte that holds a library's request. `flags` is the place of the flags in a program header.
fn needless_request<Elf: FileHeader<Endian = Endianness>>(bytes: &[u8], flags: usize) -> Option<usize> {
    let header = Elf::parse(bytes).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, bytes).ok()?;
    let is_program = header.e_type(endian) != elf::ET_DYN
        || segments.iter().any(|segment| segment.p_type(endian) == elf::PT_INTERP);
    if is_program || may_run_code_on_stack(header.e_machine(endian), bytes) {
        return None;
    }
    let index = segments.iter().position(|segment| segment.p_type(endian) == elf::PT_GNU_STACK)?;
    let table: u64 = header.e_phoff(endian).into();
    let lowest_byte = if header.is_little_endian() { 0 } else { 3 };
    Some(table as usize + index * size_of::<Elf::ProgramHeader>() + flags + lowest_byte)
}

fn may_run_code_on_stack(machine: elf::Machine, bytes: &[u8]) -> bool {
    // These Fortran compilers write their code to the stack piecemeal.
    if regex!(r"(?-u)[Ff]lang[ -]|_FortranA|Intel\(R\) Fortran|nvfortran").is_match(bytes) {
        return true;
    }
    match machine {
        // The code that GCC writes to the stack ends in `jmp *%r11`.
        elf::EM_X86_64 => regex!(r"(?-u)\x49\xff\xe3").is_match(bytes),
        // Here it loads x17 and x18, and ends in `br x17`.
        elf::EM_AARCH64 => regex!(r"(?s-u)(?:.\x00\x00\x58){2}\x20\x02\x1f\xd6").is_match(bytes),
        // Elsewhere that code is not known, so only Clang's is safe: it has no nested functions.
        _ => regex!(r"(?-u)GCC: \(").is_match(bytes) || !regex!("clang version").is_match(bytes),
    }
}
