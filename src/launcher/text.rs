//! Reads preprocessed text: its digest, and the files that it came from.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::paths::Maps;
use crate::system::files::name_of;

/// What the preprocessor made of one source.
#[derive(Default)]
pub struct Text {
    pub digest: String,
    /// The source, then its headers, as the compiler spells them.
    pub read: Vec<PathBuf>,
    /// A checksum of each that is not the system's, by its neutral name. These tell the guard which one changed.
    pub checksums: BTreeMap<String, u32>,
    /// The names of the headers through which it first reached Python's.
    pub way_to_python: Option<Vec<String>>,
    pub has_precompiled_header: bool,
}

/// A line such as `# 12 "a.h" 1 3`, which says where the following lines come from.
pub struct Marker<'a> {
    line: usize,
    file: Vec<u8>,
    flags: &'a [u8],
}

/// A file as it is written.
struct Source {
    bytes: Vec<u8>,
    line_starts: Vec<usize>,
}

impl Text {
    /// The preprocessor evens out spaces, but debug information has columns. So the lines that gave text count as they
    /// are written. With `whole_files`, all their other lines do too: Clang records a digest of each file.
    pub fn read(text: &[u8], source: &str, maps: &Maps, whole_files: bool) -> Self {
        let mut result = Self::default();
        let mut hasher = Sha256::new();
        let mut files: HashMap<Vec<u8>, Option<Source>> = HashMap::new();
        let mut includers: Vec<String> = Vec::new();
        // The file and the line that the next line of text comes from.
        let mut current: Option<&Source> = None;
        let mut number = 0;
        for line in text.split_inclusive(|byte| *byte == b'\n') {
            let Some(Marker { line: first, file, flags }) = Marker::parse(line) else {
                result.has_precompiled_header |= line.starts_with(b"#pragma GCC pch_preprocess");
                hasher.update(line);
                if let Some(source) = current
                    && line != b"\n"
                {
                    hasher.update(source.line(number));
                }
                number += 1;
                continue;
            };
            let path = Path::new(OsStr::from_bytes(&file));
            let name = path.to_str().map_or_else(|| format!("{file:?}"), |path| maps.apply(path));
            hasher.update(format!("\0{first} {name}\0"));
            hasher.update(flags);
            let is_entered = flags.starts_with(b" 1") && !file.starts_with(b"<");
            if is_entered {
                includers.push(name_of(path));
                if result.way_to_python.is_none() && is_pythons(path) {
                    result.way_to_python = Some(includers.clone());
                }
            } else if flags.starts_with(b" 2") {
                includers.pop();
            }
            if (is_entered || file == source.as_bytes()) && !files.contains_key(&file) {
                let is_system_header = flags.contains(&b'3');
                let bytes = if is_system_header { None } else { std::fs::read(path).ok() };
                if let Some(bytes) = &bytes {
                    result.checksums.insert(name, crc32fast::hash(bytes));
                    if whole_files {
                        hasher.update(bytes);
                    }
                }
                result.read.push(path.to_owned());
                files.insert(file.clone(), bytes.map(Source::new));
            }
            current = files.get(&file).and_then(Option::as_ref);
            number = first;
        }
        Self { digest: hex::encode(hasher.finalize()), ..result }
    }

    /// Adds those of `files` that no line marker has named. Their content counts in the key in some other way.
    pub fn add_files(&mut self, files: &[PathBuf], maps: &Maps) {
        let plain = |file: &Path| file.strip_prefix(".").unwrap_or(file).to_owned();
        let mut known = HashSet::<_>::from_iter(self.read.iter().map(|file| plain(file)));
        for file in files {
            if known.insert(plain(file))
                && let Ok(bytes) = std::fs::read(file)
            {
                self.checksums.insert(maps.apply(&file.to_string_lossy()), crc32fast::hash(&bytes));
                self.read.push(file.clone());
            }
        }
    }
}

fn is_pythons(header: &Path) -> bool {
    header.ends_with("Python.h")
        || header.ends_with("pyconfig.h")
        || header.ends_with("patchlevel.h") && header.with_file_name("Python.h").exists()
}

impl Source {
    fn new(bytes: Vec<u8>) -> Self {
        let ends = bytes.iter().enumerate().filter(|(_, byte)| **byte == b'\n').map(|(at, _)| at + 1);
        let line_starts = std::iter::once(0).chain(ends).collect();
        Self { bytes, line_starts }
    }

    /// Lines count from 1. One that the file lacks is empty.
    fn line(&self, number: usize) -> &[u8] {
        let start = |index: usize| self.line_starts.get(index).copied().unwrap_or(self.bytes.len());
        &self.bytes[start(number.saturating_sub(1))..start(number)]
    }
}

impl<'a> Marker<'a> {
    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.file))
    }

    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let rest = line.strip_prefix(b"# ")?;
        let (number, rest) = rest.split_at(rest.iter().position(|byte| !byte.is_ascii_digit())?);
        let (file, flags) = super::assembler::unquote(rest.strip_prefix(b" \"")?, b'"');
        Some(Self { line: str::from_utf8(number).ok()?.parse().ok()?, file, flags })
    }
}
