//! Moves the libraries that all of a flavour's cells have alike into one wheel.
//!
//! Only the last cell can tell which those are. So the cells wait for each other between staging and packing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard};

use super::deliver::deliver;
use super::stage::Staged;
use super::task::Task;
use super::test::dist_info_text;
use crate::audit::finding;
use crate::bundle::name::numbers;
use crate::error::{Error, Result};
use crate::plan::Cell;
use crate::system::files::{children, empty_folder, name_of};
use crate::system::jobs::{Jobs, Need};
use crate::wheel::{self, Identity, LibraryRecord};

/// The library wheels of a run, by flavour.
#[derive(Default)]
pub struct LibraryWheels(BTreeMap<String, Meeting>);

#[derive(Default)]
struct Meeting {
    state: Mutex<Offers>,
    changed: Condvar,
    /// Where the wheel is now, once it is written.
    file: Mutex<Option<PathBuf>>,
}

#[derive(Default)]
struct Offers {
    /// The places in the run of the cells that may yet come.
    awaited: BTreeSet<usize>,
    /// The hash of each file that all have had so far.
    common: Option<BTreeMap<String, String>>,
    /// The files that each must find beside it, in any cell.
    needs: BTreeMap<String, BTreeSet<String>>,
    platform_tags: Vec<String>,
}

impl LibraryWheels {
    /// The cells that are to be built, each with its place in the run.
    pub fn new<'c>(cells: impl Iterator<Item = (usize, &'c Cell)>) -> Self {
        let mut meetings = BTreeMap::<String, Meeting>::new();
        for (order, cell) in cells.filter(|(_, cell)| cell.flavour.library_wheel.is_some()) {
            meetings.entry(cell.flavour.name.clone()).or_default().offers().awaited.insert(order);
        }
        Self(meetings)
    }

    /// Says that these cells will not come.
    pub fn withdraw(&self, is_gone: impl Fn(usize) -> bool) {
        for meeting in self.0.values() {
            meeting.offers().awaited.retain(|order| !is_gone(*order));
            meeting.changed.notify_all();
        }
    }

    /// Waits for the flavour's other cells, and takes the common files out of this one. The caller holds no permit.
    pub fn split(&self, task: &Task, staged: &mut Staged, jobs: &Jobs) -> Result<()> {
        let (flavour, Staged { draft, origin, .. }) = (&task.own.flavour, staged);
        let Some((name, meeting)) = flavour.library_wheel.as_ref().zip(self.0.get(&flavour.name)) else {
            return Ok(());
        };
        let permit = jobs.take_for(Need::LAST);
        let hashes = draft.hashes(origin.libraries.shareable.keys())?;
        drop(permit);
        let (files, platform) = meeting.agree(task.order, hashes, &origin.libraries)?;
        if files.is_empty() {
            let warning = Error::input(format!(
                "there is no wheel {name}, since no shared library is the same for all cells"
            ));
            task.warn(&warning.hint("build the core as a shared library, or remove `wheel.library-wheel`"));
            return Ok(());
        }
        let (own, libraries) = (&origin.identity, &mut origin.libraries);
        let mut metadata = own.metadata.for_libraries(name)?;
        let providers = libraries.provided.iter().filter(|it| it.is_declared).map(|it| &it.distribution);
        libraries.requirements.iter().chain(providers).try_for_each(|text| metadata.add_requirement(text))?;
        libraries.requirements.push(own.library_requirement(name));

        let (tag, build_tag) = (&format!("py3-none-{platform}"), own.build_tag.as_deref());
        let record =
            LibraryRecord { wheel: wheel::file_name(name, &metadata.version(), build_tag, tag)?, files };
        let part = draft.split_off(&record)?;
        // Every cell has the same files, so whichever comes first writes them.
        let mut file = meeting.file();
        if file.is_none() {
            let (folder, _permit) = (flavour.tree.root.join("library-wheel"), jobs.take_for(Need::LAST));
            empty_folder(&folder)?;
            let identity = Identity { metadata: &metadata, tag, build_tag, purelib: false };
            part.write(&identity, &folder.join(&record.wheel), |_, _| ())?;
            *file = Some(folder.join(record.wheel));
        }
        Ok(())
    }

    pub fn file(&self, cell: &Cell) -> Option<PathBuf> {
        self.0.get(&cell.flavour.name)?.file().clone()
    }

    /// Moves the cell's library wheel to the output folder, unless an earlier cell has.
    pub fn deliver(&self, cell: &Cell, out_dir: &Path) -> Result<Option<PathBuf>> {
        let Some(mut file) = self.0.get(&cell.flavour.name).map(Meeting::file) else { return Ok(None) };
        if let Some(file) = file.as_mut().filter(|file| file.parent() != Some(out_dir)) {
            *file = deliver(file, out_dir)?;
        }
        Ok(file.clone())
    }
}

impl Meeting {
    /// Returns the files of the library wheel, with their hashes, and its platform tag.
    fn agree(
        &self,
        order: usize,
        hashes: BTreeMap<String, String>,
        libraries: &crate::bundle::Outcome,
    ) -> Result<(BTreeMap<String, String>, String)> {
        let mut offers = self.offers();
        // An earlier failure has ended the run for this cell.
        if !offers.awaited.remove(&order) {
            return Err(Error::interrupted());
        }
        offers
            .common
            .get_or_insert_with(|| hashes.clone())
            .retain(|path, hash| hashes.get(path) == Some(hash));
        for (path, needs) in &libraries.shareable {
            offers.needs.entry(path.clone()).or_default().extend(needs.iter().cloned());
        }
        offers.platform_tags.extend(libraries.platform_tag.clone());
        self.changed.notify_all();
        let offers =
            self.changed.wait_while(offers, |it| !it.awaited.is_empty()).expect("the offers are whole");

        let mut files = offers.common.clone().unwrap_or_default();
        while let Some(stuck) =
            files.keys().find(|path| offers.needs[*path].iter().any(|it| !files.contains_key(it)))
        {
            files.remove(&stuck.clone());
        }
        // Each cell's tag holds for these files, so the oldest does.
        let age = |tag: &&String| numbers(&tag.trim_start_matches("manylinux_").replace('_', "."));
        let platform = offers.platform_tags.iter().min_by_key(|tag| (!tag.starts_with("many"), age(tag)));
        Ok((files, platform.cloned().unwrap_or_default()))
    }

    fn offers(&self) -> MutexGuard<'_, Offers> {
        self.state.lock().expect("the offers are whole")
    }

    fn file(&self) -> MutexGuard<'_, Option<PathBuf>> {
        self.file.lock().expect("the path is whole")
    }
}

/// An earlier run's thin wheels, beside this one, may have counted on the library wheel that this run has replaced.
pub fn outdated_warning(thin: &Path) -> Option<Error> {
    let record = |wheel: &Path| {
        serde_json::from_str::<LibraryRecord>(&dist_info_text(wheel, LibraryRecord::FILE).ok()?).ok()
    };
    let own = record(thin)?;
    let is_outdated = |other: &PathBuf| record(other).is_some_and(|it| it.wheel == own.wheel && it != own);
    let outdated = children(thin.parent()?).into_iter().filter(is_outdated).map(|other| name_of(&other));
    let fault = format!("some wheels in the output folder were built with another {}", own.wheel);
    finding(&fault, outdated, "delete them, or build all the interpreters in one run")
}
