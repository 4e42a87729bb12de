//! Lets the compilers find this machine's libraries, such as zlib, and never its C library's headers.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::toolchain::Manylinux;
use crate::error::Result;
use crate::system::files::{children, name_of, symlink};
use crate::system::process::Process;

/// A new glibc's or another compiler's. With them, code would take functions for granted that old systems lack.
const NOT_LINKED: [&str; 5] = ["c++", "features-time64.h", "finclude", "stdbit.h", "threads.h"];

/// Where this machine's libraries may be.
pub fn library_folders(toolchain: &Manylinux) -> [PathBuf; 4] {
    let multiarch = format!("/usr/lib/{}-linux-gnu", toolchain.target.arch);
    ["/usr/local/lib", &multiarch, "/usr/lib64", "/usr/lib"].map(PathBuf::from)
}

/// Where Debian keeps the headers that differ between processors.
fn multiarch_headers(toolchain: &Manylinux) -> String {
    format!("/usr/include/{}-linux-gnu", toolchain.target.arch)
}

/// Makes `-I/usr/include` mean the sysroot's folder, where `link_others` puts the headers that a project means by it.
///
/// Specs cannot change one option by its value. So a script stands in for the programs that GCC hands the options to.
pub fn redirect_options(toolchain: &Manylinux) -> Result<()> {
    // The programs find their libraries by a relative path, so their new folder lies beside the old one.
    const REAL: &str = ".real";
    let script = include_str!("frontend.sh").replace("@REAL@", REAL);
    let script = script.replace("@MULTIARCH@", &multiarch_headers(toolchain));
    for name in ["cc1", "cc1plus"] {
        let said = Process::new(toolchain.program("gcc")).arg(format!("-print-prog-name={name}")).output()?;
        let program = Path::new(said.trim_end());
        let folder = program.parent().unwrap_or(program);
        let moved = folder.with_file_name(name_of(folder) + REAL);
        let permissions = fs_err::metadata(program)?.permissions();
        fs_err::create_dir_all(&moved)?;
        fs_err::rename(program, moved.join(name))?;
        fs_err::write(program, &script)?;
        fs_err::set_permissions(program, permissions)?;
    }
    Ok(())
}

/// Links into the sysroot each name at the top of this machine's header folders that it lacks.
///
/// Searching those folders last would not do: `__has_include` would find the new files in `sys`.
pub fn link_others(toolchain: &Manylinux) -> Result<()> {
    let own = toolchain.sysroot();
    let multiarch = multiarch_headers(toolchain);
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
