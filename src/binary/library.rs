//! The description of a binary, which is the same for every format.

use regex::regex;

use crate::platform::Libc;

/// A program or a shared library, in terms that do not depend on its format.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Library {
    /// As `Platform::arch` spells it, or `machine N` for one that no wheel is built for.
    pub architecture: String,
    /// The x86-64 level (2 to 4) that it is marked as needing, if above the baseline.
    pub instruction_level: Option<u32>,
    /// The oldest macOS that it runs on.
    pub minimum_os: Option<(u32, u32)>,
    /// PE and Mach-O only: ELF's header does not tell a program from a library.
    pub is_program: bool,
    /// PE only: the major and minor version of the linker that made it.
    pub linker: Option<(u8, u8)>,
    /// ELF only: whether it asks for an executable stack.
    pub has_executable_stack: bool,
    /// On macOS, the install name. A DLL has none: Windows knows it by its file's name.
    pub soname: Option<String>,
    /// The libraries that it links.
    pub needed: Vec<String>,
    /// Those of `needed` that Windows loads only when they are first used.
    pub delayed: Vec<String>,
    /// The folders that the loader tries for it, as written: `$ORIGIN` and `@loader_path` are not expanded.
    pub search_paths: Vec<String>,
    /// ELF only: whether those are a `DT_RUNPATH`, which serves only this file and keeps it from inheriting any.
    pub has_runpath: bool,
    /// ELF only: the symbol versions that it needs.
    pub versions: Vec<Version>,
    /// For PE and Mach-O, empty unless it was read with `symbols`.
    pub imports: Vec<Import>,
}

impl Library {
    /// The C library that an ELF file was linked with, if it names any.
    pub fn libc(&self) -> Option<Libc> {
        // A file may link only one of glibc's parts. Symbol versions do not tell: musl's libgcc_s has GLIBC_2.0 too.
        let glibc = regex!(r"^(?:lib(?:c|m|dl|rt|pthread|util)\.so\.\d|ld-linux|ld64\.so)");
        let musl = regex!(r"^(?:libc\.so$|libc\.musl-|ld-musl-)");
        if self.needed.iter().any(|needed| glibc.is_match(needed)) {
            Some(Libc::Glibc)
        } else if self.needed.iter().any(|needed| musl.is_match(needed)) {
            Some(Libc::Musl)
        } else {
            None
        }
    }

    /// Whether it needs glibc where the system has `musl`, or the other way round.
    pub fn is_for_other_libc(&self, musl: bool) -> bool {
        self.libc() == Some(if musl { Libc::Glibc } else { Libc::Musl })
    }
}

/// A symbol version, such as `GLIBC_2.28`, and the library that must define it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub library: String,
    pub name: String,
}

/// A symbol that another file must define.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    pub name: String,
    pub version: Option<String>,
    pub weak: bool,
}
