//! Finds the licences of the libraries that a wheel holds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::outcome::Bundled;
use super::package::{LicenseFiles, by_name, files_under, package_of};
use super::settings::LibrarySettings;
use super::system::is_compiler_runtime;
use super::{name, provenance};
use crate::error::{Error, Result, first_few};
use crate::event::Observer;
use crate::system::files::real;

/// The licences of one wheel's libraries.
#[derive(Default)]
pub struct Licenses {
    /// By their paths under `licenses` in the dist-info folder.
    pub files: LicenseFiles,
    /// The libraries that have none.
    unlicensed: BTreeSet<String>,
}

/// A third party, as it is installed.
pub struct Party<'a> {
    pub name: &'a str,
    pub prefix: &'a Path,
    /// The folder of its licence files.
    pub licenses: PathBuf,
}

impl Licenses {
    /// What lies in the `own_folders` and came in no package is the project's, and has the project's licence.
    pub fn find(
        bundled: &[Bundled],
        parties: &[Party],
        own_folders: &[PathBuf],
        settings: &LibrarySettings,
    ) -> Result<Self> {
        let mut licenses = Self::default();
        // No file shows whether a third party's static libraries or headers have got into the wheel.
        for party in parties {
            licenses.add(party.name, files_under(&party.licenses));
        }
        for library in bundled {
            let file = &library.source;
            let is_in = |folder: &Path| real(folder).is_ok_and(|folder| file.starts_with(folder));
            let stem = name::stem(&library.names[0]);
            if let Some(files) = named_in_recipe(library, settings)? {
                licenses.add(&stem, by_name(files.iter().cloned()));
                continue;
            }
            let (owner, files) = if let Some(party) = parties.iter().find(|party| is_in(party.prefix)) {
                (party.name.to_owned(), files_under(&party.licenses))
            } else if let Some(package) = package_of(file) {
                let mut files = package.licenses;
                // Some of NVIDIA's packages have theirs only at the top of the toolkit.
                if files.is_empty() && library.family.is_some() {
                    files = by_name(provenance::licence(file));
                }
                (package.name, files)
            } else if own_folders.iter().any(|folder| is_in(folder)) {
                continue;
            } else {
                (library.family.clone().unwrap_or(stem), by_name(provenance::licence(file)))
            };
            if files.is_empty() {
                licenses.unlicensed.insert(library.names[0].clone());
            }
            licenses.add(&owner, files);
        }
        Ok(licenses)
    }

    /// Says which libraries have none. For a compiler's own that is only a note, since many come with no such file.
    pub fn tell_of_missing(&self, observer: &dyn Observer) {
        let (runtimes, others): (Vec<_>, Vec<_>) =
            self.unlicensed.iter().partition(|name| is_compiler_runtime(name));
        if !runtimes.is_empty() {
            observer.note(&format!("no licence was found for the compiler's {}", first_few(runtimes)));
        }
        let Some(first) = others.first() else { return };
        let example = name::stem(first);
        let problem = format!("no licence was found for the bundled {}", first_few(&others));
        let cure =
            format!("name its files, as in `runtime: {{licenses: {{{example}: COPYING}}}}`, or give it `[]`");
        observer.warn(&Error::step(problem).hint(cure));
    }

    fn add(&mut self, owner: &str, files: LicenseFiles) {
        self.files.extend(files.into_iter().map(|(name, file)| (format!("bundled/{owner}/{name}"), file)));
    }
}

/// The files of the first entry of `runtime.licenses` that matches a library's name, stem or family.
fn named_in_recipe<'a>(library: &Bundled, settings: &'a LibrarySettings) -> Result<Option<&'a [PathBuf]>> {
    for (pattern, files) in &settings.licenses {
        let glob = name::glob(pattern, name::is_dll(&library.names[0]))?;
        let matches = |name: &String| glob.is_match(name) || glob.is_match(name::stem(name));
        if !library.names.iter().chain(&library.family).any(matches) {
            continue;
        }
        check_exist(files)?;
        return Ok(Some(files));
    }
    Ok(None)
}

/// Refuses an entry of `runtime.licenses` that names no file.
pub fn check_exist(files: &[PathBuf]) -> Result<()> {
    let Some(absent) = files.iter().find(|file| !file.is_file()) else { return Ok(()) };
    Err(Error::input(format!("the licence file {} does not exist", absent.display()))
        .hint("the paths in `runtime.licenses` start at the recipe's folder"))
}
