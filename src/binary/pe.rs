//! The reader of Windows' format. It reads entry by entry, since a section of NVIDIA's may be 500 MB.

use object::read::pe::{ExportTable, ExportTarget, ImageNtHeaders, SectionTable};
use object::{FileKind, LittleEndian as LE, Pod, ReadRef, pe};

use super::{Data, Failure, Library, Parsed, is_wanted, text};

const OUTSIDE: &str = "a table lies outside the file";

pub fn read(data: Data, kind: FileKind, prefixes: &[&str]) -> Result<Vec<Parsed>, Failure> {
    Ok(vec![match kind {
        FileKind::Pe32 => parse::<pe::ImageNtHeaders32>(data, prefixes)?,
        _ => parse::<pe::ImageNtHeaders64>(data, prefixes)?,
    }])
}

fn parse<Pe: ImageNtHeaders>(data: Data, prefixes: &[&str]) -> Result<Parsed, Failure> {
    let mut offset = pe::ImageDosHeader::parse(data)?.nt_headers_offset().into();
    let (headers, directories) = Pe::parse(data, &mut offset)?;
    let reader = Reader { data, sections: headers.sections(data, offset)? };
    let imports = directories.get(pe::IMAGE_DIRECTORY_ENTRY_IMPORT);
    let mut needed = reader.names(imports, |it: &pe::ImageImportDescriptor| it.name.get(LE))?;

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
                needed.extend(Some(dll).filter(|dll| !needed.contains(dll)));
            }
        }
    }

    let delayed = directories.get(pe::IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT);
    let mut delayed = reader.names(delayed, |it: &pe::ImageDelayloadDescriptor| it.dll_name_rva.get(LE))?;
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
    Ok((Library { architecture, is_program, needed, delayed, ..Library::default() }, exports))
}

struct Reader<'a> {
    data: Data<'a>,
    sections: SectionTable<'a>,
}

impl Reader<'_> {
    /// The DLLs in a table of descriptors, which ends at the first with no name.
    fn names<Descriptor: Pod>(
        &self,
        table: Option<&pe::ImageDataDirectory>,
        name: fn(&Descriptor) -> u32,
    ) -> Result<Vec<String>, Failure> {
        let Some(table) = table else { return Ok(Vec::new()) };
        let (mut names, mut offset) = (Vec::new(), self.range(table.virtual_address.get(LE))?.start);
        loop {
            let address = name(self.data.read(&mut offset).map_err(|()| OUTSIDE)?);
            if address == 0 {
                return Ok(names);
            }
            names.push(text(self.data.read_bytes_at_until(self.range(address)?, 0).map_err(|()| OUTSIDE)?));
        }
    }

    /// The part of the file from an address to the end of its section.
    fn range(&self, address: u32) -> Result<std::ops::Range<u64>, Failure> {
        let (start, size) = self.sections.pe_file_range_at(address).ok_or(OUTSIDE)?;
        Ok(u64::from(start)..u64::from(start) + u64::from(size))
    }
}
