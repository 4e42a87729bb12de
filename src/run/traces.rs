//! Looks for a side lane's path in what it has built. A wheel's bytes must not depend on its lane.

use std::io::Read;
use std::path::{Path, PathBuf};

use memchr::memmem::Finder;

use crate::backend::Built;
use crate::binary::{Library, is_same_build};
use crate::bundle::Bundled;
use crate::contents::{Contents, Source};
use crate::error::{Error, Result};
use crate::system::files::name_of;
use crate::system::process::check_interrupt;

const CHUNK: u64 = 1 << 20;

/// What a cell delivers.
pub struct Shipped<'a> {
    pub staged: &'a Contents,
    pub bundled: &'a [Bundled],
    /// An SDK archive may take any linked file.
    pub has_sdk: bool,
}

/// The linked files that ship count too: what is stripped from them on the way has gone into their build ids.
pub fn check_none(tree: &Path, shipped: &Shipped, built: &Built) -> Result<()> {
    let name = name_of(tree);
    let finder = Finder::new(&name);
    let refusal = |file: &str| Err(Error::step(format!("{file} holds the path of its tree")));
    let mut binaries = Vec::from_iter(shipped.bundled.iter().map(|library| &library.source));
    for (path, entry) in shipped.staged.iter() {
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
    let may_ship = |file: &Path| shipped.has_sdk || !is_left_out(file, &binaries);
    // A search can miss the path in these, since a compiler may split a string.
    if let Some(file) = built.depending_on_tree.iter().find(|file| may_ship(file)) {
        return refusal(&name_of(file));
    }
    for file in built.linked.iter().filter(|file| file.is_file()) {
        if holds(fs_err::File::open(file)?, &finder)? && may_ship(file) {
            return refusal(&name_of(file));
        }
    }
    Ok(())
}

/// Such as a test, or a procedural macro of Rust. An object or a static library may be a part of any binary.
fn is_left_out(file: &Path, shipped: &[&PathBuf]) -> bool {
    let is_whole_binary = matches!(Library::read(file), Ok(Some(_)));
    is_whole_binary && !shipped.iter().any(|binary| is_same_build(binary, file))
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
