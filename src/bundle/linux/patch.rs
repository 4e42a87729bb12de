//! Changes the names and search paths in a copy of a binary, with patchelf.

use std::path::Path;

use crate::binary::Library;
use crate::bundle::writable_copy;
use crate::error::{Error, Result};
use crate::system::process::{Log, Process};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Patch {
    pub soname: Option<String>,
    /// Old and new names.
    pub needed: Vec<(String, String)>,
    pub search_paths: Option<Vec<String>>,
}

impl Patch {
    pub fn apply(&self, source: &Path, copy: &Path, patchelf: &Path, log: &Log) -> Result<()> {
        writable_copy(source, copy)?;
        let failed = || format!("cannot patch a copy of {}", source.display());
        for arguments in self.calls() {
            Process::new(patchelf)
                .args(arguments)
                .arg(copy)
                .run(log)
                .map_err(|error| error.context(failed()))?;
        }
        match Library::read(copy)? {
            Some(library) if self.is_in(&library) => Ok(()),
            _ => Err(Error::step(failed())
                .detail(format!("{} reported success without making the change", patchelf.display()))
                .hint("use a newer patchelf")),
        }
    }

    /// Names and paths go in separate calls, since older releases mishandle the two together.
    fn calls(&self) -> Vec<Vec<String>> {
        let mut names = Vec::new();
        names.extend(self.soname.iter().flat_map(|soname| ["--set-soname", soname]));
        names.extend(self.needed.iter().flat_map(|(old, new)| ["--replace-needed", old, new]));
        let paths = self.search_paths.as_ref().map(|paths| paths.join(":"));
        let mut calls = vec![names];
        if let Some(paths) = &paths {
            // DT_RPATH, unlike DT_RUNPATH, comes before LD_LIBRARY_PATH and serves the libraries' libraries.
            // Setting it blanks the old text, which removing it alone would leave in the file.
            calls.push(vec!["--force-rpath", "--set-rpath", paths]);
            calls.extend(paths.is_empty().then(|| vec!["--remove-rpath"]));
        }
        calls.retain(|call| !call.is_empty());
        calls.into_iter().map(|call| call.into_iter().map(str::to_owned).collect()).collect()
    }

    fn is_in(&self, library: &Library) -> bool {
        (self.soname.is_none() || self.soname == library.soname)
            && self.needed.iter().all(|(_, new)| library.needed.contains(new))
            && self.search_paths.as_ref().is_none_or(|paths| *paths == library.search_paths)
    }
}
