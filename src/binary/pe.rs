//! The reader of Windows' format. It reads entry by entry, since a section of NVIDIA's may be 500 MB.

use object::read::pe::{
    ExportTable, ExportTarget, ImageNtHeaders, ImageOptionalHeader, ImageThunkData, SectionTable,
};
use object::{LittleEndian as LE, Pod, ReadRef, pe};

use super::format::{Data, Failure, Parsed, is_wanted, text};
use super::library::{Import, Library};

const OUTSIDE: &str = "a table lies outside the file";

pub fn read<Pe: ImageNtHeaders>(data: Data, prefixes: &[&str]) -> Result<Vec<Parsed>, Failure> {
    let mut offset = pe::ImageDosHeader::parse(data)?.nt_headers_offset().into();
    let (headers, directories) = Pe::parse(data, &mut offset)?;
    let reader = Reader { data, sections: headers.sections(data, offset)? };
    let imports = directories.get(pe::IMAGE_DIRECTORY_ENTRY_IMPORT);
    let mut imports = reader.descriptors(imports, |entry: &pe::ImageImportDescriptor| {
        let list = match entry.original_first_thunk.get(LE) {
            // Some linkers write only the second list.
            0 => entry.first_thunk.get(LE),
            list => list,
        };
        (entry.name.get(LE), list)
    })?;
    let mut needed = Vec::from_iter(imports.iter().map(|(dll, _)| dll.clone()));

    let mut exports = Vec::new();
    if let Some(directory) = directories.get(pe::IMAGE_DIRECTORY_ENTRY_EXPORT) {
        let (start, size) = directory.file_range(&reader.sections)?;
        let bytes = data.read_bytes_at(start.into(), size.into()).map_err(|()| OUTSIDE)?;
        for export in ExportTable::parse(bytes, directory.virtual_address.get(LE))?.exports()? {
            exports.extend(export.name.filter(|name| is_wanted(name, prefixes)).map(text));
            // An export that is forwarded loads its DLL as an import would.
            if let ExportTarget::ForwardByName(dll, _) | ExportTarget::ForwardByOrdinal(dll, _) =
                export.target
            {
                let dll = format!("{}.dll", text(dll).trim_end_matches(".dll"));
                if !needed.contains(&dll) {
                    needed.push(dll);
                }
            }
        }
    }

    let delayed = directories.get(pe::IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT);
    let delayed_imports = reader.descriptors(delayed, |entry: &pe::ImageDelayloadDescriptor| {
        (entry.dll_name_rva.get(LE), entry.import_name_table_rva.get(LE))
    })?;
    let mut delayed = Vec::from_iter(delayed_imports.iter().map(|(dll, _)| dll.clone()));
    imports.extend(delayed_imports);
    let mut symbols = Vec::new();
    if !prefixes.is_empty() {
        for (_, list) in &imports {
            symbols.extend(reader.symbols::<Pe>(*list, prefixes)?);
        }
    }
    delayed.retain(|dll| !needed.contains(dll));
    needed.extend(delayed.clone());
    let header = headers.file_header();
    let architecture = match header.machine.get(LE) {
        pe::IMAGE_FILE_MACHINE_AMD64 => "x86_64".to_owned(),
        pe::IMAGE_FILE_MACHINE_ARM64 => "aarch64".to_owned(),
        pe::IMAGE_FILE_MACHINE_I386 => "i686".to_owned(),
        machine => format!("machine {}", machine.0),
    };
    let is_program = !header.characteristics.get(LE).contains(pe::IMAGE_FILE_DLL);
    let optional = headers.optional_header();
    let linker = Some((optional.major_linker_version(), optional.minor_linker_version()));
    let library =
        Library { architecture, is_program, linker, needed, delayed, imports: symbols, ..Library::default() };
    Ok(vec![(library, exports)])
}

struct Reader<'a> {
    data: Data<'a>,
    sections: SectionTable<'a>,
}

impl Reader<'_> {
    /// Each DLL in a table of descriptors, with the address of its list of symbols. The table ends at a name of 0.
    fn descriptors<Descriptor: Pod>(
        &self,
        table: Option<&pe::ImageDataDirectory>,
        name_and_list: fn(&Descriptor) -> (u32, u32),
    ) -> Result<Vec<(String, u32)>, Failure> {
        let Some(table) = table else { return Ok(Vec::new()) };
        let mut dlls = Vec::new();
        let mut offset = self.range(table.virtual_address.get(LE))?.start;
        loop {
            match name_and_list(self.data.read(&mut offset).map_err(|()| OUTSIDE)?) {
                (0, _) => return Ok(dlls),
                (name, list) => dlls.push((text(self.string(name)?), list)),
            }
        }
    }

    /// The wanted ones of the symbols that are taken by name from one DLL.
    fn symbols<Pe: ImageNtHeaders>(&self, list: u32, prefixes: &[&str]) -> Result<Vec<Import>, Failure> {
        let mut symbols = Vec::new();
        let mut offset = self.range(list)?.start;
        loop {
            let entry: &Pe::ImageThunkData = self.data.read(&mut offset).map_err(|()| OUTSIDE)?;
            if entry.raw() == 0 {
                return Ok(symbols);
            }
            if !entry.is_ordinal() {
                // A hint of two bytes comes before the name.
                let name = self.string(entry.address() + 2)?;
                if is_wanted(name, prefixes) {
                    symbols.push(Import { name: text(name), version: None, weak: false });
                }
            }
        }
    }

    fn string(&self, address: u32) -> Result<&[u8], Failure> {
        Ok(self.data.read_bytes_at_until(self.range(address)?, 0).map_err(|()| OUTSIDE)?)
    }

    /// The part of the file from an address to the end of its section.
    fn range(&self, address: u32) -> Result<std::ops::Range<u64>, Failure> {
        let (start, size) = self.sections.pe_file_range_at(address).ok_or(OUTSIDE)?;
        Ok(u64::from(start)..u64::from(start) + u64::from(size))
    }
}
