//! Lets the compilers find this machine's libraries, such as zlib, and never its C library's headers.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::toolchain::Manylinux;
use crate::error::Result;
use crate::system::files::{children, name_of, symlink};

/// A new glibc's or another compiler's. With them, code would take functions for granted that old systems lack.
const NOT_LINKED: [&str; 5] = ["c++", "features-time64.h", "finclude", "stdbit.h", "threads.h"];

/// Where this machine's libraries may be.
pub fn library_folders(toolchain: &Manylinux) -> [PathBuf; 4] {
    let multiarch = format!("/usr/lib/{}-linux-gnu", toolchain.target.arch);
    ["/usr/local/lib", &multiarch, "/usr/lib64", "/usr/lib"].map(PathBuf::from)
}

/// Links into the sysroot each name at the top of this machine's header folders that it lacks.
///
/// Searching those folders last would not do: `__has_include` would find the new files in `sys`.
pub fn link_others(toolchain: &Manylinux) -> Result<()> {
    let (own, multiarch) = (toolchain.sysroot(), format!("/usr/include/{}-linux-gnu", toolchain.target.arch));
    let is_other = |header: &PathBuf| {
        let namesake = own.join("usr/include").join(name_of(header));
        !NOT_LINKED.contains(&&*name_of(header)) && (namesake.is_symlink() || !namesake.exists())
    };
    // Debian keeps some of a library's headers, such as OpenSSL's, in each of the last two.
    for (from, to) in [
        ("/usr/local/include", "usr/local/include"),
        (&multiarch, "usr/local/include"),
        ("/usr/include", "usr/include"),
    ] {
        fs_err::create_dir_all(own.join(to))?;
        for header in children(Path::new(from)).into_iter().filter(is_other) {
            let link = own.join(to).join(name_of(&header));
            match link.symlink_metadata().map(drop).or_else(|_| symlink(&header, &link)) {
                // Another run has just made it.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                outcome => outcome?,
            }
        }
    }
    Ok(())
}
