//! Changes the names and search paths in a copy of a binary, with patchelf.

use std::path::Path;

use crate::binary::Library;
use crate::error::{Error, Result};
use crate::system::process::{Log, Process};

/// What must change in one binary.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Patch {
    pub soname: Option<String>,
    /// Old and new names.
    pub needed: Vec<(String, String)>,
    pub unlinked: Vec<String>,
    pub search_paths: Option<Vec<String>>,
}

impl Patch {
    /// Changes `copy`, which is a copy of `source`.
    pub fn apply(&self, source: &Path, copy: &Path, patchelf: &Path, log: &Log) -> Result<()> {
        let failed = || format!("cannot patch a copy of {}", source.display());
        let run = |arguments: &[&str]| {
            Process::new(patchelf).args(arguments).arg(copy).run(log).map_err(|error| error.context(failed()))
        };
        // Names and paths go in separate calls, since older releases mishandle the two together.
        let mut names = Vec::from_iter(self.soname.iter().flat_map(|soname| ["--set-soname", soname]));
        names.extend(self.needed.iter().flat_map(|(old, new)| ["--replace-needed", old, new]));
        names.extend(self.unlinked.iter().flat_map(|library| ["--remove-needed", library]));
        if !names.is_empty() {
            run(&names)?;
        }
        if let Some(paths) = &self.search_paths {
            // DT_RPATH, unlike DT_RUNPATH, comes before LD_LIBRARY_PATH and serves the libraries' libraries.
            // Setting it blanks the old text, which removing it alone would leave in the file.
            run(&["--force-rpath", "--set-rpath", &paths.join(":")])?;
            if paths.is_empty() {
                run(&["--remove-rpath"])?;
            }
        }
        match Library::read(copy)? {
            Some(library) if self.is_in(&library) => Ok(()),
            _ => Err(Error::step(failed())
                .detail(format!("{} reported success without making the change", patchelf.display()))
                .hint("use a newer patchelf")),
        }
    }

    fn is_in(&self, library: &Library) -> bool {
        (self.soname.is_none() || self.soname == library.soname)
            && self.needed.iter().all(|(_, new)| library.needed.contains(new))
            && self.unlinked.iter().all(|old| !library.needed.contains(old))
            && self.search_paths.as_ref().is_none_or(|paths| *paths == library.search_paths)
    }
}
