//! Moves the libraries that all of a flavour's cells have alike into one wheel.
//!
//! Each cell first offers the hashes of its libraries. The coordinator has it packed once all offers are in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use super::deliver::deliver;
use super::stage::Staged;
use super::task::Task;
use super::test::dist_info_text;
use crate::audit::finding;
use crate::bundle::name::numbers;
use crate::error::{Error, Result};
use crate::plan::Cell;
use crate::system::files::{children, empty_folder, name_of};
use crate::wheel::{self, Draft, Identity, LibraryRecord, Metadata};

/// The library wheels of a run.
#[derive(Default)]
pub struct LibraryWheels {
    /// By the cell's place in the run.
    offers: Mutex<BTreeMap<usize, Offer>>,
    /// Where each flavour's wheel is now, once it is written.
    files: Mutex<BTreeMap<String, PathBuf>>,
}

/// The libraries that one cell could move.
struct Offer {
    /// By their paths in the wheel.
    hashes: BTreeMap<String, String>,
    /// The files that each must find beside it.
    needs: BTreeMap<String, BTreeSet<String>>,
    platform_tag: Option<String>,
}

/// The library wheel as one cell would write it. It is the same for all that share it.
pub struct LibraryDraft<'a> {
    draft: Draft<'a>,
    metadata: Metadata,
    tag: String,
    build_tag: Option<String>,
    file_name: String,
}

impl LibraryWheels {
    pub fn offer(&self, task: &Task, staged: &Staged) -> Result<()> {
        let libraries = &staged.origin.libraries;
        let offer = Offer {
            hashes: staged.draft.hashes(libraries.shareable.keys())?,
            needs: libraries.shareable.clone(),
            platform_tag: libraries.platform_tag.clone(),
        };
        self.offers().insert(task.position.order, offer);
        Ok(())
    }

    /// Takes the files that all these `cells` have offered out of a staged cell.
    pub fn split<'a>(
        &self,
        task: &Task,
        staged: &mut Staged<'a>,
        cells: &[usize],
    ) -> Result<Option<LibraryDraft<'a>>> {
        let Some(name) = &task.own.flavour.library_wheel else { return Ok(None) };
        let (files, platform) = {
            let all = self.offers();
            let offers = Vec::from_iter(cells.iter().map(|cell| &all[cell]));
            (common_files(&offers), oldest_platform(&offers))
        };
        if files.is_empty() {
            let warning = Error::input(format!(
                "there is no wheel {name}, since no shared library is the same for all cells"
            ));
            task.warn(&warning.hint("build the core as a shared library, or remove `wheel.library-wheel`"));
            return Ok(None);
        }
        let own = &staged.origin.identity;
        let libraries = &mut staged.origin.libraries;
        let mut metadata = own.metadata.for_libraries(name)?;
        let declared = libraries.provided.iter().filter(|library| library.is_declared);
        let providers = declared.map(|library| &library.distribution);
        for requirement in libraries.requirements.iter().chain(providers) {
            metadata.add_requirement(requirement)?;
        }
        libraries.requirements.push(own.library_requirement(name));

        let tag = format!("py3-none-{platform}");
        let build_tag = own.build_tag.clone();
        let file_name = wheel::file_name(name, &metadata.version(), build_tag.as_deref(), &tag)?;
        let draft = staged.draft.split_off(&LibraryRecord { wheel: file_name.clone(), files })?;
        Ok(Some(LibraryDraft { draft, metadata, tag, build_tag, file_name }))
    }

    pub fn write(&self, cell: &Cell, library: LibraryDraft) -> Result<()> {
        let LibraryDraft { draft, metadata, tag, build_tag, file_name } = library;
        let folder = cell.flavour.tree.root.join("library-wheel");
        empty_folder(&folder)?;
        let file = folder.join(file_name);
        let identity =
            Identity { metadata: &metadata, tag: &tag, build_tag: build_tag.as_deref(), purelib: false };
        draft.write(&identity, &file, |_, _| ())?;
        self.files().insert(cell.flavour.id.clone(), file);
        Ok(())
    }

    pub fn file(&self, cell: &Cell) -> Option<PathBuf> {
        self.files().get(&cell.flavour.id).cloned()
    }

    /// Moves the cell's library wheel to the output folder, unless an earlier cell has.
    pub fn deliver(&self, cell: &Cell, out_dir: &Path) -> Result<Option<PathBuf>> {
        let Some(mut file) = self.file(cell) else { return Ok(None) };
        if file.parent() != Some(out_dir) {
            file = deliver(&file, out_dir)?;
            self.files().insert(cell.flavour.id.clone(), file.clone());
        }
        Ok(Some(file))
    }

    fn offers(&self) -> MutexGuard<'_, BTreeMap<usize, Offer>> {
        self.offers.lock().expect("the offers are whole")
    }

    fn files(&self) -> MutexGuard<'_, BTreeMap<String, PathBuf>> {
        self.files.lock().expect("the paths are whole")
    }
}

/// The files that are the same in all offers, and need no file that is not. Each has its hash.
fn common_files(offers: &[&Offer]) -> BTreeMap<String, String> {
    let mut files = offers[0].hashes.clone();
    files.retain(|path, hash| offers.iter().all(|offer| offer.hashes.get(path) == Some(hash)));
    loop {
        let needs_another = |path: &&String| {
            let mut needs = offers.iter().filter_map(|offer| offer.needs.get(*path)).flatten();
            needs.any(|needed| !files.contains_key(needed))
        };
        let Some(stuck) = files.keys().find(needs_another).cloned() else { return files };
        files.remove(&stuck);
    }
}

/// Each cell's platform tag holds for the common files, so the oldest does.
fn oldest_platform(offers: &[&Offer]) -> String {
    let age = |tag: &str| numbers(&tag.trim_start_matches("manylinux_").replace('_', "."));
    let tags = offers.iter().filter_map(|offer| offer.platform_tag.as_deref());
    tags.min_by_key(|tag| (!tag.starts_with("many"), age(tag))).unwrap_or_default().to_owned()
}

/// An earlier run's thin wheels, beside this one, may have counted on the library wheel that this run has replaced.
pub fn outdated_warning(thin: &Path) -> Option<Error> {
    let record = |wheel: &Path| {
        serde_json::from_str::<LibraryRecord>(&dist_info_text(wheel, LibraryRecord::FILE).ok()?).ok()
    };
    let own = record(thin)?;
    let is_outdated =
        |other: &PathBuf| record(other).is_some_and(|theirs| theirs.wheel == own.wheel && theirs != own);
    let outdated = children(thin.parent()?).into_iter().filter(is_outdated).map(|other| name_of(&other));
    let fault = format!("some wheels in the output folder were built with another {}", own.wheel);
    finding(&fault, outdated, "delete them, or build all the interpreters in one run")
}
