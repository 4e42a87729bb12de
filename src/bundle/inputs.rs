//! What bundling is given.

use std::path::{Path, PathBuf};

use super::graph::Graph;
use super::search::Search;
use super::settings::LibrarySettings;
use super::system::System;
use crate::binary::Library;
use crate::contents::Contents;
use crate::error::{Error, Result};
use crate::platform::Platform;
use crate::system::process::{Log, Process, check_interrupt};

/// The distribution that an SDK's libraries are bundled as. No real one can have this name.
pub const SDK: &str = "+sdk";

/// All that bundling needs to know of a wheel and its build.
pub struct BundleInputs<'a> {
    pub settings: &'a LibrarySettings,
    pub platform: &'a Platform,
    pub musl: bool,
    pub distribution: &'a str,
    /// The source folder and the build tree: libraries from there are the project's own.
    pub own_folders: &'a [PathBuf],
    /// Where the build writes shared libraries, modules and programs.
    pub built_folders: &'a [PathBuf],
    /// Where the compilers keep their own libraries, for a Windows or a cross build.
    pub compiler_folders: &'a [PathBuf],
    /// The DLL that modules must take Python from: `python312.dll`, or `python3.dll` in a wheel for several.
    pub python_library: Option<&'a str>,
    /// The minor version of the oldest CPython that installs the wheel; 0 if any Python may.
    pub python_minor: u32,
    /// This cell's own empty folder, for patched copies.
    pub scratch: &'a Path,
    /// Called only if something must be patched.
    pub patchelf: &'a dyn Fn() -> Result<PathBuf>,
    /// A Python that can import delocate. Called only if something must be bundled on macOS.
    pub delocate: &'a dyn Fn() -> Result<Process>,
    pub log: &'a Log<'a>,
}

impl<'a> BundleInputs<'a> {
    pub(super) fn search(&self) -> Search {
        Search::new(self.settings, self.platform, self.built_folders, self.compiler_folders)
    }

    pub(super) fn system(&self) -> System<'a> {
        let Self { platform, musl, python_library, python_minor, .. } = *self;
        System { musl, python_library, python_minor, ..System::of(platform) }
    }

    pub(super) fn graph(&self) -> Result<Graph<'a>> {
        Graph::new(self.settings, self.search(), self.system())
    }

    /// Makes a copy for a tool to change, although the original may be read-only.
    pub(super) fn writable_copy(&self, source: &Path, copy: &Path) -> Result<()> {
        fs_err::create_dir_all(copy.parent().unwrap_or(self.scratch))?;
        fs_err::copy(source, copy)?;
        #[cfg(unix)]
        fs_err::set_permissions(copy, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        Ok(())
    }

    pub(super) fn warn(&self, warning: Error) {
        self.log.observer.warn(&warning);
    }

    /// The distribution's name as the wheel's file name spells it.
    pub(super) fn package(&self) -> String {
        let words = self.distribution.split(['-', '.', '_']).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join("_").to_lowercase()
    }

    /// The files in the target's format, each with its architectures.
    pub(super) fn binaries<'c>(
        &self,
        contents: &'c Contents,
    ) -> Result<Vec<(&'c str, &'c Path, Vec<Library>)>> {
        let mut binaries = Vec::new();
        for (path, file) in contents.iter().filter_map(|(path, entry)| Some((path, entry.path()?))) {
            check_interrupt()?;
            match Library::read_for(file, self.platform.os) {
                Ok(libraries) if libraries.is_empty() => {}
                Ok(libraries) => binaries.push((path, file, libraries)),
                Err(error) => self.warn(error.context(format!("{path} ships as data, with no libraries"))),
            }
        }
        Ok(binaries)
    }
}
