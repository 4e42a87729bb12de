//! Takes some of the symbol versions that an ELF library needs out of it.

use std::path::Path;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use crate::error::{Error, Result};

/// Places in the entry for a needed library, and in the entry for one of its versions.
const LIBRARY_COUNT: usize = 2;
const LIBRARY_FIRST: usize = 8;
const LIBRARY_NEXT: usize = 12;
const VERSION_INDEX: usize = 6;
const VERSION_NAME: usize = 8;
const VERSION_NEXT: usize = 12;

/// The index of a symbol that any version will serve.
const ANY_VERSION: u16 = 1;

/// The bytes of a 64-bit, little-endian library that no longer asks for the `versions`. Any definition then serves
/// their symbols.
///
/// patchelf can clear a symbol's version, but leaves the demand for it, and the loader goes by that.
pub fn without_versions(file: &Path, versions: &[&str]) -> Result<Vec<u8>> {
    let mut bytes = fs_err::read(file)?;
    match remove(&mut bytes, versions) {
        Some(()) => Ok(bytes),
        None => Err(Error::step(format!("cannot change the symbol versions of {}", file.display()))),
    }
}

fn remove(bytes: &mut [u8], versions: &[&str]) -> Option<()> {
    let original = bytes.to_vec();
    let file = ElfFile64::<LittleEndian>::parse(&*original).ok()?;
    let range = |name: &str| file.section_by_name(name)?.file_range();
    let names = file.section_by_name(".dynstr")?.data().ok()?;
    let half = |at: usize| Some(u16::from_le_bytes(*original.get(at..)?.first_chunk()?));
    let word = |at: usize| Some(u32::from_le_bytes(*original.get(at..)?.first_chunk()?) as usize);

    let mut removed = Vec::new();
    let mut library = range(".gnu.version_r")?.0 as usize;
    loop {
        let mut slots = Vec::new();
        let mut kept = Vec::new();
        let mut entry = library + word(library + LIBRARY_FIRST)?;
        for _ in 0..half(library + LIBRARY_COUNT)? {
            let name = names.get(word(entry + VERSION_NAME)?..)?.split(|byte| *byte == 0).next()?;
            if versions.iter().any(|version| version.as_bytes() == name) {
                removed.push(half(entry + VERSION_INDEX)?);
            } else {
                kept.push(entry);
            }
            slots.push(entry);
            entry += word(entry + VERSION_NEXT)?;
        }
        // The entries that stay move up to the first slots, which keep their links.
        for (slot, entry) in slots.iter().zip(&kept) {
            bytes[*slot..][..VERSION_NEXT].copy_from_slice(&original[*entry..][..VERSION_NEXT]);
        }
        let last = slots[kept.len().checked_sub(1)?];
        bytes[last + VERSION_NEXT..][..4].fill(0);
        bytes[library + LIBRARY_COUNT..][..2].copy_from_slice(&(kept.len() as u16).to_le_bytes());
        match word(library + LIBRARY_NEXT)? {
            0 => break,
            step => library += step,
        }
    }

    let (start, size) = range(".gnu.version")?;
    for index in bytes.get_mut(start as usize..)?.get_mut(..size as usize)?.chunks_exact_mut(2) {
        if removed.contains(&u16::from_le_bytes([index[0], index[1]])) {
            index.copy_from_slice(&ANY_VERSION.to_le_bytes());
        }
    }
    Some(())
}
