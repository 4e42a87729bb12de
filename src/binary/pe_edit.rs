//! Changes the names of the DLLs that a Windows binary imports, and reads its version.

use std::ops::Range;
use std::path::Path;

use object::read::pe::{ImageNtHeaders, PeFile64};
use object::{LittleEndian as LE, Object, ObjectSection, ReadCache, ReadRef, pe};

use crate::error::{Error, Result};

/// Places in the optional header of a 64-bit file, and in a section's header.
const SIZE_OF_IMAGE: usize = 56;
const CHECKSUM: usize = 64;
const DIRECTORIES: usize = 112;
const VIRTUAL_SIZE: usize = 8;
const SIZE_ON_DISK: usize = 16;
const FLAGS: usize = 36;
/// From the start of the file header, which is 20 bytes long.
const SYMBOL_TABLE: usize = 8;

/// One mention of a DLL in a table of imports.
struct Mention {
    dll: String,
    /// Where the file has the address of the name, and the name.
    pointer: usize,
    text: Range<usize>,
}

/// The DLLs whose every mention in the file can be changed. A signed file has none.
pub fn renamable_imports(file: &Path) -> Vec<String> {
    let read = || {
        let data = &ReadCache::new(std::fs::File::open(file).ok()?);
        let file = PeFile64::parse(data).ok()?;
        let mut dlls = Vec::from_iter(mentions(&file)?.into_iter().map(|mention| mention.dll));
        // An export that is forwarded holds the DLL's name, without its extension, in a text of its own.
        for export in file.export_table().ok()?.iter().flat_map(|table| table.exports()).flatten() {
            use object::read::pe::ExportTarget::{ForwardByName, ForwardByOrdinal};
            if let ForwardByName(dll, _) | ForwardByOrdinal(dll, _) = export.target {
                dlls.retain(|name| {
                    !name.to_lowercase().starts_with(&String::from_utf8_lossy(dll).to_lowercase())
                });
            }
        }
        file.data_directory(pe::IMAGE_DIRECTORY_ENTRY_SECURITY).is_none().then_some(dlls)
    };
    read().unwrap_or_default()
}

/// The places in a file of the names that it imports. Empty for any other kind of file.
pub(super) fn linked_names<'a>(data: impl ReadRef<'a>) -> Vec<Range<usize>> {
    let mentions = PeFile64::parse(data).ok().and_then(|file| mentions(&file));
    mentions.into_iter().flatten().map(|mention| mention.text).collect()
}

fn mentions<'a, R: ReadRef<'a>>(file: &PeFile64<'a, R>) -> Option<Vec<Mention>> {
    let place = |address: u32| Some(file.section_table().pe_file_range_at(address)?.0 as usize);
    let mut mentions = Vec::new();
    // Each table, with the size of an entry and the place in it of the name's address.
    for (table, size, field) in
        [(pe::IMAGE_DIRECTORY_ENTRY_IMPORT, 20, 12), (pe::IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT, 32, 4)]
    {
        let Some(table) = file.data_directory(table) else { continue };
        for pointer in (place(table.virtual_address.get(LE))? + field..).step_by(size) {
            let address =
                u32::from_le_bytes(file.data().read_bytes_at(pointer as u64, 4).ok()?.try_into().ok()?);
            if address == 0 {
                break;
            }
            let start = place(address)?;
            let name = file.data().read_bytes_at_until(start as u64..file.data().len().ok()?, 0).ok()?;
            let dll = String::from_utf8_lossy(name).into_owned();
            mentions.push(Mention { dll, pointer, text: start..start + name.len() });
        }
    }
    Some(mentions)
}

/// Writes a copy of `source` that imports the new name of each pair in place of the old.
pub fn rename_imports(source: &Path, copy: &Path, names: &[(String, String)]) -> Result<()> {
    let failed = || Error::step(format!("cannot change the imports of {}", source.display()));
    let bytes = renamed(&fs_err::read(source)?, names).ok_or_else(failed)?;
    Ok(fs_err::write(copy, bytes)?)
}

/// The file's bytes with the new names. Those are longer than the old, so the last section grows to hold them.
fn renamed(original: &[u8], names: &[(String, String)]) -> Option<Vec<u8>> {
    let file = PeFile64::parse(original).ok()?;
    let headers = file.nt_headers();
    let sections = file.section_table();
    let file_header = file.dos_header().nt_headers_offset() as usize + 4;
    let optional = file_header + 20;
    let first_section = optional + usize::from(headers.file_header().size_of_optional_header.get(LE));
    let (index, last) =
        sections.iter().enumerate().max_by_key(|(_, section)| section.virtual_address.get(LE))?;
    let start = last.pointer_to_raw_data.get(LE);
    let on_disk = last.size_of_raw_data.get(LE);
    let is_last_on_disk = sections.iter().all(|other| other.pointer_to_raw_data.get(LE) <= start);
    if !is_last_on_disk {
        return None;
    }

    let mut bytes = original.to_vec();
    let mut set = |place: usize, value: u32| bytes[place..place + 4].copy_from_slice(&value.to_le_bytes());
    let mut added = vec![0; last.virtual_size.get(LE).saturating_sub(on_disk) as usize];
    for Mention { dll, pointer, .. } in mentions(&file)? {
        if let Some((_, new)) = names.iter().find(|(old, _)| *old == dll) {
            set(pointer, last.virtual_address.get(LE) + on_disk + added.len() as u32);
            added.extend(new.bytes().chain([0]));
        }
    }
    let size = on_disk + added.len() as u32;
    let alignments = headers.optional_header;
    let new_on_disk = size.checked_next_multiple_of(alignments.file_alignment.get(LE))?;
    added.resize((new_on_disk - on_disk) as usize, 0);

    let header = first_section + index * size_of::<pe::ImageSectionHeader>();
    set(header + VIRTUAL_SIZE, size);
    set(header + SIZE_ON_DISK, new_on_disk);
    let flags = last.characteristics.get(LE).0;
    set(header + FLAGS, flags & !pe::IMAGE_SCN_MEM_DISCARDABLE.0 | pe::IMAGE_SCN_MEM_READ.0);
    let end = last.virtual_address.get(LE) + size;
    set(optional + SIZE_OF_IMAGE, end.checked_next_multiple_of(alignments.section_alignment.get(LE))?);
    // Only drivers need a checksum, and imports that were bound ahead are bound again.
    let bound = optional + DIRECTORIES + pe::IMAGE_DIRECTORY_ENTRY_BOUND_IMPORT * 8;
    for place in [optional + CHECKSUM, bound, bound + 4] {
        set(place, 0);
    }
    // MinGW leaves its symbols after the sections.
    let symbols = headers.file_header().pointer_to_symbol_table.get(LE);
    if symbols >= start + on_disk {
        set(file_header + SYMBOL_TABLE, symbols + added.len() as u32);
    }
    let (before, after) = bytes.split_at_checked((start + on_disk) as usize)?;
    Some([before, &added, after].concat())
}

/// The file version in a DLL's resources.
pub fn file_version(file: &Path) -> Option<String> {
    /// The start of VS_FIXEDFILEINFO.
    const SIGNATURE: [u8; 8] = [0xBD, 0x04, 0xEF, 0xFE, 0, 0, 1, 0];
    let data = &ReadCache::new(std::fs::File::open(file).ok()?);
    let file = PeFile64::parse(data).ok()?;
    let resources = file.section_by_name(".rsrc")?.data().ok()?;
    let fields = resources.get(memchr::memmem::find(resources, &SIGNATURE)? + SIGNATURE.len()..)?.get(..8)?;
    let numbers = [2, 0, 6, 4].map(|at| u16::from_le_bytes([fields[at], fields[at + 1]]));
    (numbers != [0; 4]).then(|| numbers.map(|number| number.to_string()).join("."))
}
