//! The cross compilers of a platform, and the plain names under which a build finds them.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::zig::Zig;
use crate::error::Result;
use crate::platform::Platform;
use crate::system::process::Process;
use crate::system::script::{quoted, write_script};
use crate::toolchain::{Cross, runtime_folders};

/// Each compiler, and the names that lead to it.
const COMPILERS: [(&str, [&str; 2]); 3] =
    [("gcc", ["gcc", "cc"]), ("g++", ["g++", "c++"]), ("gfortran", ["gfortran", "f95"])];

/// `as` and `ld` keep their meaning, since this machine's compiler looks for them on PATH. cargo needs that one.
const BINUTILS: [&str; 7] = ["ar", "nm", "objcopy", "objdump", "ranlib", "readelf", "strip"];

/// Where a platform's compilers come from.
#[derive(Clone, Debug, Serialize)]
pub enum Compilers {
    /// conda-forge's GCC. The paths of its programs start so.
    Pinned(PathBuf),
    Zig(Zig),
    /// The user's own. They may take libraries from this machine's folders, as Debian's do.
    Installed(Cross),
}

impl Compilers {
    /// Whether they are to see nothing of this machine.
    pub fn are_sealed(&self) -> bool {
        !matches!(self, Self::Installed(_))
    }

    /// The real program of this name, if there is one.
    pub(super) fn program(&self, name: &str, platform: &Platform) -> Option<PathBuf> {
        let path = match (self, name) {
            (Self::Pinned(start), _) => PathBuf::from(format!("{}{name}", start.display())),
            (Self::Zig(zig), _) => zig.program(name),
            (Self::Installed(cross), "gcc") => cross.c.clone()?,
            (Self::Installed(cross), "g++") => cross.cxx.clone()?,
            (Self::Installed(_), _) => which::which(Cross::usual_name(platform, name)).ok()?,
        };
        if path.is_file() { Some(path) } else { None }
    }

    /// Writes a script for each plain name into `folder`.
    pub(super) fn write_plain_names(&self, platform: &Platform, folder: &Path) -> Result<()> {
        fs_err::create_dir_all(folder)?;
        let passing_on = |program: &Path| format!("#!/bin/sh\nexec {} \"$@\"\n", quoted(program));
        for (compiler, names) in COMPILERS {
            let script = match self.program(compiler, platform) {
                Some(real) if self.are_sealed() => {
                    include_str!("compiler.sh").replace("@COMPILER@", &quoted(&real))
                }
                Some(real) => passing_on(&real),
                // A build would take this machine's in its place.
                None => {
                    format!("#!/bin/sh\necho 'there is no {compiler} for {}' >&2\nexit 1\n", platform.name())
                }
            };
            for name in names {
                write_script(&folder.join(name), &script)?;
            }
        }
        for name in BINUTILS {
            if let Some(real) = self.program(name, platform) {
                write_script(&folder.join(name), &passing_on(&real))?;
            }
        }
        Ok(())
    }

    /// Folders that may hold the C library which came with the compilers. zig has only stubs.
    pub(super) fn roots(&self, platform: &Platform) -> Vec<PathBuf> {
        let Some(gcc) = self.program("gcc", platform) else { return Vec::new() };
        if matches!(self, Self::Zig(_)) {
            return Vec::new();
        }
        let sysroot = Process::new(&gcc).arg("-print-sysroot").output().unwrap_or_default();
        let mut roots = Vec::from_iter(sysroot.lines().map(PathBuf::from));
        let libraries = runtime_folders(platform, [gcc.as_path()].into_iter(), None);
        roots.extend(libraries.iter().filter_map(|folder| folder.parent().map(PathBuf::from)));
        roots.retain(|root| root.parent().is_some());
        roots
    }
}
