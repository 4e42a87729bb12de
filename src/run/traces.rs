//! Looks for a side lane's path in what it has built. A wheel's bytes must not depend on its lane.

use std::io::Read;
use std::path::{Path, PathBuf};

use memchr::memmem::Finder;

use crate::binary::{Library, is_same_build};
use crate::contents::{Contents, Source};
use crate::error::{Error, Result};
use crate::system::files::name_of;
use crate::system::process::check_interrupt;

const CHUNK: u64 = 1 << 20;

/// The `linked` files that ship count too: what is stripped from them on the way has gone into their build ids.
pub fn check_none(tree: &Path, staged: &Contents, linked: &[PathBuf]) -> Result<()> {
    let name = name_of(tree);
    let finder = Finder::new(&name);
    let refusal = |file: &str| Err(Error::step(format!("{file} holds the path of its tree")));
    let mut binaries = Vec::new();
    for (path, entry) in staged.iter() {
        match &entry.source {
            Source::Bytes(bytes) if finder.find(bytes).is_some() => return refusal(path),
            Source::File(file) if file.starts_with(tree) => {
                if holds(fs_err::File::open(file)?, &finder)? {
                    return refusal(&name_of(file));
                }
                if Library::read(file)?.is_some() {
                    binaries.push(file);
                }
            }
            _ => {}
        }
    }
    for file in linked.iter().filter(|file| file.is_file()) {
        if holds(fs_err::File::open(file)?, &finder)? && !is_program_left_out(file, &binaries) {
            return refusal(&name_of(file));
        }
    }
    Ok(())
}

/// Such as a test. A file with a suffix may be a library that is yet to be bundled.
fn is_program_left_out(linked: &Path, staged: &[&PathBuf]) -> bool {
    linked.extension().is_none() && !staged.iter().any(|file| is_same_build(file, linked))
}

fn holds(mut file: impl Read, finder: &Finder) -> Result<bool> {
    let mut bytes = Vec::new();
    while file.by_ref().take(CHUNK).read_to_end(&mut bytes)? > 0 {
        check_interrupt()?;
        if finder.find(&bytes).is_some() {
            return Ok(true);
        }
        bytes.drain(..bytes.len().saturating_sub(finder.needle().len()));
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_across_two_chunks() {
        let bytes = [&vec![0; CHUNK as usize - 3][..], b"_lane2-cpu"].concat();
        assert!(holds(&bytes[..], &Finder::new("_lane2-cpu")).unwrap());
        assert!(!holds(&bytes[..], &Finder::new("_lane3-cpu")).unwrap());
    }
}
