//! An sdist that can be read, and whose name and metadata agree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::audit::finding;
use crate::error::{Error, Result};
use crate::project::sdist::members;
use crate::system::files::name_of;
use crate::wheel::{FileName, Metadata};

const REBUILD: &str = "build the sdist again, as with `whlfactory --sdist`";

/// An sdist that has been read to its end.
pub struct Sdist {
    pub name: FileName,
    pub metadata: Metadata,
    pub size: u64,
    /// From its one folder.
    pub files: BTreeSet<PathBuf>,
}

impl Sdist {
    pub fn open(path: &Path) -> Result<Self> {
        let name = FileName::of_sdist(&name_of(path))?;
        let fault = |message: &str| Error::step(message).hint(REBUILD);
        let members =
            members(path).map_err(|error| fault("it is no whole .tar.gz archive").detail(error.message))?;
        let unsafe_names = members.unsafe_names.iter().map(|name| name.display().to_string());
        if let Some(error) =
            finding("some members are devices, or lead out of its folder", unsafe_names, REBUILD)
        {
            return Err(error);
        }
        let tops = BTreeSet::from_iter(members.names.iter().flat_map(|name| name.iter().next()?.to_str()));
        let is_own =
            |top: &str| top.rsplit_once('-').is_some_and(|(project, version)| name.is(project, version));
        if tops.len() != 1 || !tops.iter().all(|top| is_own(top)) {
            let found = tops.iter().take(2).map(|top| format!("it has {top}"));
            return Err(fault("it needs one folder, with its own name and version").details(found));
        }
        let pkg_info = members.pkg_info.as_deref().ok_or_else(|| fault("it has no PKG-INFO"))?;
        let text = String::from_utf8_lossy(pkg_info);
        let metadata = Metadata::parse(&text.replace("\r\n", "\n"))
            .map_err(|error| fault("PKG-INFO is not valid").detail(error.message))?;
        if !name.is(metadata.name(), &metadata.version()) {
            return Err(fault(&format!(
                "PKG-INFO has another name or version: {} {}",
                metadata.name(),
                metadata.version()
            )));
        }
        let files =
            BTreeSet::from_iter(members.names.iter().map(|name| PathBuf::from_iter(name.iter().skip(1))));
        if !["pyproject.toml", "setup.py"].iter().any(|file| files.contains(Path::new(file))) {
            return Err(fault("it has neither pyproject.toml nor setup.py, so pip cannot build it"));
        }
        Ok(Self { name, metadata, size: fs_err::metadata(path)?.len(), files })
    }
}
