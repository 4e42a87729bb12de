//! A wheel that can be read: its name, its metadata, and members that are compared with its RECORD.

use std::collections::{BTreeSet, HashMap};
use std::io::Write;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256, Sha384, Sha512};
use tempfile::NamedTempFile;

use crate::audit::{SHOWN, finding};
use crate::error::{Error, Result};
use crate::system::files::name_of;
use crate::system::limits::{LARGE_FILE, WHEEL_TEXT};
use crate::wheel::{FileName, LibraryRecord, Member, Metadata, ZipReader, ZipSummary, entry_points};

const REBUILD: &str = "build the wheel again; to change one, use `wheel unpack` and `wheel pack`";

/// An open wheel whose name and metadata agree.
pub struct Wheel {
    pub name: FileName,
    pub archive: ZipReader,
    pub summary: ZipSummary,
    /// The folder's name.
    pub dist_info: String,
    pub metadata: Metadata,
    pub metadata_file: Vec<u8>,
    /// Empty if it has no such file.
    pub entry_points: String,
}

/// Tells from a member's first bytes whether it is of a kind that the caller wants to look into.
type Recognise<Kind> = fn(&[u8]) -> Option<Kind>;

impl Wheel {
    pub fn open(path: &Path) -> Result<Self> {
        let name = FileName::parse(&name_of(path))?;
        let (mut archive, summary) = ZipReader::open_checked(path)?;
        let tops = archive.members.iter().filter_map(|member| member.name.split_once('/'));
        let stems = BTreeSet::from_iter(tops.filter_map(|(top, _)| top.strip_suffix(".dist-info")));
        let is_own =
            |stem: &str| stem.rsplit_once('-').is_some_and(|(project, version)| name.is(project, version));
        let dist_info = match Vec::from_iter(stems)[..] {
            [stem] if is_own(stem) => format!("{stem}.dist-info"),
            ref stems => {
                return Err(Error::step("it needs one dist-info folder, with its own name and version")
                    .details(stems.iter().take(SHOWN).map(|stem| format!("it has {stem}.dist-info")))
                    .hint(REBUILD));
            }
        };
        let metadata_file = archive.whole(&format!("{dist_info}/METADATA"), WHEEL_TEXT)?;
        let invalid = |cause: String| Error::step("METADATA is not valid").detail(cause).hint(REBUILD);
        let text = str::from_utf8(&metadata_file).map_err(|error| invalid(error.to_string()))?;
        let metadata =
            Metadata::parse(&text.replace("\r\n", "\n")).map_err(|error| invalid(error.message))?;
        if !name.is(metadata.name(), &metadata.version()) {
            let stated = format!("{} {}", metadata.name(), metadata.version());
            return Err(Error::step(format!("METADATA has another name or version: {stated}")).hint(REBUILD));
        }
        let mut wheel =
            Self { name, archive, summary, dist_info, metadata, metadata_file, entry_points: String::new() };
        if wheel.archive.has(&format!("{}/{}", wheel.dist_info, entry_points::FILE)) {
            wheel.entry_points = wheel.own_text(entry_points::FILE)?;
        }
        Ok(wheel)
    }

    /// A file of the dist-info folder.
    pub fn own_text(&mut self, file: &str) -> Result<String> {
        let limit = if file == "RECORD" { LARGE_FILE } else { WHEEL_TEXT };
        let bytes = self.archive.whole(&format!("{}/{file}", self.dist_info), limit)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// What it takes from a library wheel, if it is a thin one.
    pub(crate) fn library_record(&mut self) -> Result<Option<LibraryRecord>> {
        if !self.archive.has(&format!("{}/{}", self.dist_info, LibraryRecord::FILE)) {
            return Ok(None);
        }
        let text = self.own_text(LibraryRecord::FILE)?;
        let invalid = |_| Error::step(format!("{} is not valid", LibraryRecord::FILE)).hint(REBUILD);
        serde_json::from_str(&text).map(Some).map_err(invalid)
    }

    /// Each file's SHA-256, as RECORD has it.
    pub fn recorded_hashes(&mut self) -> Result<HashMap<String, String>> {
        let record = self.own_text("RECORD")?;
        let rows = record.lines().filter_map(row);
        Ok(rows.map(|(path, hash, _)| (path, hash.replacen("sha256=", "", 1))).collect())
    }

    /// Reads every member once, and tells where RECORD is wrong. `inspect` gets each name, and a copy if it is recognised.
    pub fn read_all<Kind>(
        &mut self,
        recognise: Recognise<Kind>,
        mut inspect: impl FnMut(&str, Option<(Kind, NamedTempFile)>),
    ) -> Result<Option<Error>> {
        let record = self.own_text("RECORD")?;
        let mut faults = Vec::new();
        let mut rows = HashMap::new();
        for line in record.lines().filter(|line| !line.is_empty()) {
            match row(line) {
                // Some tools list folders.
                Some((path, ..)) if path.ends_with('/') => {}
                Some((path, hash, size)) if self.archive.has(&path) => {
                    rows.insert(path, (hash, size));
                }
                _ if faults.len() > SHOWN => {}
                Some((path, ..)) => faults.push(format!("{path} is in RECORD, and not in the archive")),
                None => faults.push(format!("{line:?} is not a path, a hash and a size")),
            }
        }
        let unhashed =
            ["RECORD", "RECORD.jws", "RECORD.p7s"].map(|file| format!("{}/{file}", self.dist_info));
        for member in self.archive.members.clone() {
            let row = rows.get(&member.name);
            let (algorithm, stated) = row.and_then(|(hash, _)| hash.split_once('=')).unwrap_or_default();
            let (hash, copy) = match algorithm {
                "sha384" => self.read::<Sha384, _>(&member, recognise),
                "sha512" => self.read::<Sha512, _>(&member, recognise),
                _ => self.read::<Sha256, _>(&member, recognise),
            }?;
            inspect(&member.name, copy);
            let fault = match row {
                _ if unhashed.contains(&member.name) => continue,
                None => "is not in RECORD",
                _ if !["sha256", "sha384", "sha512"].contains(&algorithm) => "has no SHA-256 hash in RECORD",
                _ if stated.trim_end_matches('=') != hash => "has another hash than RECORD says",
                Some((_, size)) if !size.is_empty() && size.parse() != Ok(member.size) => {
                    "has another size than RECORD says"
                }
                _ => continue,
            };
            faults.push(format!("{} {fault}", member.name));
        }
        Ok(finding("RECORD does not match the contents", faults, REBUILD))
    }

    /// Returns the hash as RECORD spells it, and a copy on disk if `recognise` knows the member.
    fn read<Hash: Digest, Kind>(
        &mut self,
        member: &Member,
        recognise: Recognise<Kind>,
    ) -> Result<(String, Option<(Kind, NamedTempFile)>)> {
        let mut hash = Hash::new();
        let mut copy = None;
        let mut is_first = true;
        self.archive.stream(member, |chunk| {
            if is_first && let Some(kind) = recognise(chunk) {
                copy = Some((kind, NamedTempFile::new()?));
            }
            is_first = false;
            hash.update(chunk);
            if let Some((_, file)) = &mut copy {
                file.write_all(chunk)?;
            }
            Ok(())
        })?;
        Ok((URL_SAFE_NO_PAD.encode(hash.finalize()), copy))
    }
}

/// A line of RECORD, in which only the path can hold a comma.
fn row(line: &str) -> Option<(String, &str, &str)> {
    let mut fields = line
        .rsplitn(3, ',')
        .map(|field| field.strip_prefix('"').and_then(|quoted| quoted.strip_suffix('"')).unwrap_or(field));
    let size = fields.next()?;
    let hash = fields.next()?;
    let path = fields.next()?;
    // Installers accept the backslashes that some tools write on Windows.
    Some((path.replace("\"\"", "\"").replace('\\', "/"), hash, size))
}
