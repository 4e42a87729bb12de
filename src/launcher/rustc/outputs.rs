//! A crate's files as one entry of the store.

use std::path::Path;

use super::command::Command;
use crate::error::Result;

/// An archive of the libraries or the program that the command has made.
pub fn pack(command: &Command) -> Result<Vec<u8>> {
    let stem = command.stem();
    let libraries = ["rlib", "rmeta", "so", "dylib"].map(|suffix| format!("lib{stem}.{suffix}"));
    let mut archive = tar::Builder::new(Vec::new());
    for name in libraries.iter().chain([&stem]) {
        let file = command.out_dir.join(name);
        if file.is_file() {
            archive.append_path_with_name(file, name)?;
        }
    }
    Ok(archive.into_inner()?)
}

pub fn unpack(archive: &[u8], out_dir: &Path) -> Result<()> {
    let mut archive = tar::Archive::new(archive);
    // cargo takes an output that is older than its sources for outdated.
    archive.set_preserve_mtime(false);
    Ok(archive.unpack(out_dir)?)
}
