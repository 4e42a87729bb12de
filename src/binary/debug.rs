//! Where a binary's debug information is, and the name by which debuggers look for it.

use std::path::{Path, PathBuf};

use object::{File, Object, ReadCache};

/// The file that has the binary's debug information, and its path in a store of symbols.
pub fn debug_information(binary: &Path) -> Option<(PathBuf, String)> {
    let cache = ReadCache::new(std::fs::File::open(binary).ok()?);
    let file = File::parse(&cache).ok()?;
    if let Some(record) = file.pdb_info().ok()? {
        let pdb = PathBuf::from(&*String::from_utf8_lossy(record.path()));
        let name = pdb.file_name()?.to_string_lossy().into_owned();
        // The first three parts of a GUID are little-endian numbers.
        let mut guid = record.guid();
        for part in [0..4, 4..6, 6..8] {
            guid[part].reverse();
        }
        let place = format!("{name}/{}{:X}/{name}", hex::encode_upper(guid), record.age());
        return pdb.is_file().then_some((pdb, place));
    }
    file.section_by_name(".debug_info")?;
    let id = hex::encode(file.build_id().ok()??);
    let (first, rest) = id.split_at_checked(2)?;
    Some((binary.to_owned(), format!(".build-id/{first}/{rest}.debug")))
}
