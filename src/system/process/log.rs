//! The log of the programs that a step runs.

use std::io::Write;
use std::path::Path;

use super::secrets::mask;
use crate::error::Result;
use crate::event::{Event, Observer};

/// Where programs' output goes: to a file, if there is one, and to the observer.
pub struct Log<'a> {
    file: Option<fs_err::File>,
    pub observer: &'a dyn Observer,
}

impl<'a> Log<'a> {
    pub fn create(path: &Path, observer: &'a dyn Observer) -> Result<Self> {
        Ok(Self { file: Some(fs_err::File::create(path)?), observer })
    }

    pub fn without_file(observer: &'a dyn Observer) -> Self {
        Self { file: None, observer }
    }

    /// The same file, with another observer.
    pub(crate) fn for_observer<'b>(&self, observer: &'b dyn Observer) -> Result<Log<'b>> {
        Ok(Log { file: self.file.as_ref().map(fs_err::File::try_clone).transpose()?, observer })
    }

    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(fs_err::File::path)
    }

    /// The file gets the line with its secrets masked. The observer gets it whole, since it may have to read it.
    pub fn line(&self, line: &str) {
        if let Some(mut file) = self.file.as_ref() {
            // A full disk is reported by the step that needs the space.
            let _ = file.write_all((mask(line) + "\n").as_bytes());
        }
        self.observer.event(Event::Output(line));
    }
}
