//! The calls of glibc's new functions that no symbol version betrays.

use std::collections::HashSet;
use std::path::Path;

use super::headers::library_folders;
use super::toolchain::Manylinux;
use crate::binary::{self, Library};
use crate::contents::Contents;
use crate::error::{Error, Result, first_few};
use crate::platform::Os;
use crate::system::files::children;

const GLIBC: [&str; 6] =
    ["libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1", "libutil.so.1"];

/// Refuses a call of a function that only this machine's glibc has.
///
/// A static library of this machine brings such calls. The linker finds no version for them, so the tag misses them.
pub fn check_symbols(toolchain: &Manylinux, contents: &Contents) -> Result<()> {
    let mut folders = library_folders(toolchain).into_iter().chain(["/lib64".into()]);
    let own_glibc = folders.find(|folder| folder.join(GLIBC[0]).exists());
    let here = own_glibc.map(|folder| glibc_symbols(&folder)).unwrap_or_default();
    let new = &here - &glibc_symbols(&toolchain.sysroot().join("lib64"));
    let files = || contents.iter().filter_map(|(path, entry)| Some((path, entry.path()?)));
    let is_own = |name: &str| {
        files().any(|(_, file)| {
            binary::exports(file, &[name]).is_ok_and(|exports| exports.contains(&name.into()))
        })
    };
    let mut faults = Vec::new();
    for (path, file) in files() {
        let imports =
            Library::read_for(file, Os::Linux).into_iter().flatten().flat_map(|library| library.imports);
        let calls = imports.filter(|import| {
            import.version.is_none() && !import.weak && new.contains(&import.name) && !is_own(&import.name)
        });
        let calls = first_few(calls.map(|import| import.name));
        if !calls.is_empty() {
            faults.push(format!("{path} needs {calls}"));
        }
    }
    if faults.is_empty() {
        return Ok(());
    }
    Err(Error::step(format!("the wheel calls functions that glibc 2.{} lacks", toolchain.glibc))
        .details(faults)
        .hint("a static library or a header of this machine brings them: use --with or `build.third-party`"))
}

/// The symbols that the glibc in a folder defines.
fn glibc_symbols(folder: &Path) -> HashSet<String> {
    let libraries = children(folder).into_iter().filter(|file| GLIBC.iter().any(|name| file.ends_with(name)));
    let exports = libraries.flat_map(|library| binary::versioned_exports(&library).unwrap_or_default());
    exports.map(|export| export.name).collect()
}
