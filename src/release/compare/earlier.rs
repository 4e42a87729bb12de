//! Finds the last release in a folder or on an index.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use pep440_rs::Version;

use crate::error::{Error, Result};
use crate::event::Observer;
use crate::python::Finder;
use crate::release::folder::all_below;
use crate::system::files::name_of;
use crate::system::process::Process;
use crate::wheel::FileName;

const CURE: &str =
    "give --against the folder of the last release, or an index's address, as pip's --index-url";

/// The files of the last release.
pub struct Earlier<'a> {
    /// `None` for a folder.
    index: Option<Index<'a>>,
    pub files: Vec<Listed>,
}

/// One file of an earlier release.
pub struct Listed {
    pub name: FileName,
    /// Its path or its address.
    place: PathBuf,
}

/// A simple index, which a script reads.
struct Index<'a> {
    address: &'a str,
    python: PathBuf,
}

impl<'a> Earlier<'a> {
    /// `new` are the files of the release that is being checked.
    pub fn find(place: &'a str, new: &[&FileName], cache_dir: &Path) -> Result<Self> {
        let versions = BTreeMap::from_iter(new.iter().map(|name| (&*name.project, public(name))));
        let mut index = None;
        let mut files = Vec::new();
        if place.starts_with("http://") || place.starts_with("https://") {
            files = index.insert(Index::new(place, cache_dir)?).list(versions.keys().copied())?;
        } else if Path::new(place).exists() {
            for place in all_below(Path::new(place)) {
                files.extend(FileName::of_distribution(&name_of(&place)).map(|name| Listed { name, place }));
            }
        } else {
            return Err(Error::input(format!("{place} does not exist")).hint(CURE));
        }

        let mut last = BTreeMap::new();
        for (project, version) in &versions {
            let own = files.iter().filter(|file| file.name.project == *project);
            if let Some(found) = last_before(version, own.map(|file| public(&file.name)).collect()) {
                last.insert(*project, found);
            }
        }
        files.retain(|file| match last.get(&*file.name.project) {
            Some(version) => *version == public(&file.name),
            // A flavour with a name of its own may be lost whole.
            None => last.iter().any(|(project, version)| {
                *version == public(&file.name) && first_word(project) == first_word(&file.name.project)
            }),
        });
        Ok(Self { index, files })
    }

    /// Has `read` look at a file. One from an index is downloaded for that time.
    pub fn with_file<T>(
        &self,
        file: &Listed,
        observer: &dyn Observer,
        read: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        let Some(index) = &self.index else { return read(&file.place) };
        observer.note(&format!("fetching {}", file.name.text));
        let folder = tempfile::tempdir()?;
        let copy = folder.path().join(&file.name.text);
        let fetch = index.script().arg("fetch").arg(&copy).env("WHLFACTORY_FILE_URL", &file.place);
        fetch.output().map_err(|error| error.context(format!("cannot fetch {}", file.name.text)))?;
        read(&copy)
    }
}

impl<'a> Index<'a> {
    fn new(address: &'a str, cache_dir: &Path) -> Result<Self> {
        let Some(python) = Finder::new(&[], cache_dir).all().pop() else {
            return Err(Error::input("it takes a Python to read an index, and none was found")
                .hint("install one, or download the last release and name its folder"));
        };
        Ok(Self { address, python: python.executable })
    }

    /// Addresses travel in variables, since they may hold passwords.
    fn script(&self) -> Process {
        let script = Process::new(&self.python).python_helper(include_str!("read_index.py"));
        script.env("WHLFACTORY_INDEX_URL", self.address)
    }

    fn list<'p>(&self, projects: impl Iterator<Item = &'p str>) -> Result<Vec<Listed>> {
        let unread = |error: Error| error.context("cannot read the index").into_input().hint(CURE);
        let answer = self.script().arg("list").args(projects).output().map_err(unread)?;
        let links: Vec<(String, PathBuf)> =
            serde_json::from_str(&answer).map_err(|error| unread(Error::step(error.to_string())))?;
        let mut files = Vec::new();
        // The name becomes that of a file here.
        for (name, place) in links.into_iter().filter(|(name, _)| !name.contains(['/', '\\', ':'])) {
            files.extend(FileName::of_distribution(&name).map(|name| Listed { name, place }));
        }
        Ok(files)
    }
}

fn public(name: &FileName) -> Version {
    name.version.clone().without_local()
}

fn first_word(project: &str) -> &str {
    project.split('-').next().unwrap_or(project)
}

/// The newest final release before `new`, or else the newest of any kind that is not after it.
fn last_before(new: &Version, all: BTreeSet<Version>) -> Option<Version> {
    let mut before = all.iter().filter(|version| *version < new);
    let last_final = before.clone().rfind(|version| !version.any_prerelease());
    last_final.or(before.next_back()).or(all.get(new)).cloned()
}
