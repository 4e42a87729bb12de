//! Undoes what a cell's build has written to the project's own folder, so that no other cell or run gets it.
//!
//! The user may be editing at the same time, and nothing says who wrote a file. So a change is only *suspected* if it
//! came while the project's own code was running. It is then set aside, and the cell is built again. A change that comes
//! back is the build's, and is undone after each cell from then on. One that does not is the user's, and is put back.
//! No version of a file is ever deleted: what leaves the project goes to [`Undone`].

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::moving::move_to;
use super::originals::Originals;
use super::undone::Undone;
use crate::backend::OwnCode;
use crate::error::Result;
use crate::fingerprint::{Difference, Snapshot, now};
use crate::system::files::{self, remove_file, remove_folder};
use crate::system::stamp::{Stamp, file_digest};

/// In the project, so that a file gets there by a rename, and stays open in whatever is writing it.
const ASIDE: &str = ".whlfactory-aside";
const LOCK: &str = "lock";
const LIST: &str = "list.json";

/// The paths that are aside, each with the stamp of the original that stands in its place.
type StandIns = BTreeMap<PathBuf, Option<Stamp>>;

/// The run's account of the project's folder.
pub struct SourceFolder {
    root: PathBuf,
    undone: Undone,
    originals: Originals,
    /// The paths that a build is known to change.
    proved: BTreeSet<PathBuf>,
    /// Those that the user is known to be changing. They are left alone from then on.
    acquitted: BTreeSet<PathBuf>,
    suspects: BTreeMap<PathBuf, Suspect>,
    /// How many builds are under way, and how many have begun beside another.
    building: usize,
    overlaps: usize,
    /// Held while anything is aside, so that another run does not take that for a killed run's.
    lock: Option<std::fs::File>,
}

/// A change that may be a build's.
struct Suspect {
    /// The project before the change.
    original: Option<Snapshot>,
    /// The cells that may have made it, and have not been tried without it.
    cells: BTreeSet<String>,
    is_aside: bool,
    /// While it is aside: the stamp of the original that stands in its place.
    stand_in: Option<Stamp>,
}

/// One build of one cell.
pub struct Attempt {
    cell: String,
    /// As stamps give times.
    pub started: i64,
    /// The number of overlaps at its start, if no other build was under way.
    alone_since: Option<usize>,
    /// Whether it may still raise new suspicions. A build that writes random names would do so for ever.
    may_suspect: bool,
}

/// What came of an attempt.
#[derive(Default)]
pub struct Finding {
    /// A suspected change that another cell's build was beside.
    pub shared: Option<PathBuf>,
    /// A change that the cell must be built again without.
    pub to_test: Option<PathBuf>,
    /// Whether it was built without a change of the user's.
    pub has_put_back: bool,
    /// The changes that have now been proved to be a build's.
    pub proved: Vec<PathBuf>,
}

impl SourceFolder {
    pub fn new(root: &Path, build_root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            undone: Undone::new(build_root),
            originals: Originals::default(),
            proved: BTreeSet::new(),
            acquitted: BTreeSet::new(),
            suspects: BTreeMap::new(),
            building: 0,
            overlaps: 0,
            lock: None,
        }
    }

    /// Where the versions go that it takes out of the project.
    pub fn undone_folder(&self) -> &Path {
        self.undone.folder()
    }

    /// Puts back what a killed run had set aside. Call it before the project is read. Returns the files that have
    /// been written again since, whose older versions have gone to the undone folder.
    pub fn recover(&mut self) -> Result<Vec<PathBuf>> {
        let folder = self.root.join(ASIDE);
        let mut superseded = Vec::new();
        let Some(list) = files::load::<StandIns>(&folder.join(LIST)) else { return Ok(superseded) };
        if std::fs::File::open(folder.join(LOCK)).is_ok_and(|lock| lock.try_lock().is_err()) {
            return Ok(superseded);
        }
        for (path, stand_in) in list {
            let aside = aside_of(&self.root, &path);
            if aside.symlink_metadata().is_err() {
                continue;
            }
            if !path.exists() || Stamp::of(&path) == stand_in {
                put_back(&self.root, &path)?;
            } else {
                self.undone.take(&aside)?;
                superseded.push(path);
            }
        }
        remove_folder(&folder)?;
        Ok(superseded)
    }

    /// Call before the project is scanned for a build.
    pub fn begin(&mut self, cell: &str, may_suspect: bool) -> Result<Attempt> {
        self.building += 1;
        let mut alone_since = None;
        if self.building > 1 {
            self.overlaps += 1;
        } else {
            alone_since = Some(self.overlaps);
            self.set_suspects_aside()?;
        }
        Ok(Attempt { cell: cell.to_owned(), started: now(), alone_since, may_suspect })
    }

    /// Keeps a copy of the project's files, in case the build changes one.
    pub fn keep_originals(&mut self, project: &Snapshot) -> Result<()> {
        self.originals.add(project)
    }

    /// Call when the cell has been staged, or has failed.
    pub fn end(
        &mut self,
        attempt: Attempt,
        before: &Snapshot,
        after: &Snapshot,
        own_code: &OwnCode,
    ) -> Result<Finding> {
        self.building -= 1;
        let is_alone = attempt.alone_since == Some(self.overlaps);
        let mut finding = Finding::default();
        for (path, difference) in changes(before, after, attempt.started) {
            let has_original = self.originals.has(before, &path) && !path.is_symlink();
            let can_be_undone = difference == Difference::Added || has_original;
            if !can_be_undone || self.acquitted.contains(&path) || !came_during(&path, own_code) {
                continue;
            }
            if is_alone && (self.proved.contains(&path) || self.has_come_back(&path, difference)) {
                self.undo(&path, before)?;
                if self.proved.insert(path.clone()) {
                    finding.proved.push(path);
                }
            } else if attempt.may_suspect && !self.is_aside(&path) {
                let original = (difference != Difference::Added).then(|| before.only(&path));
                let suspect = Suspect { original, cells: BTreeSet::new(), is_aside: false, stand_in: None };
                self.suspects.entry(path.clone()).or_insert(suspect).cells.insert(attempt.cell.clone());
                finding.to_test.get_or_insert(path);
            }
        }
        if is_alone {
            finding.has_put_back = self.acquit(&attempt.cell)?;
        } else {
            finding.to_test = None;
            finding.shared = self.suspects.keys().next().cloned();
        }
        Ok(finding)
    }

    fn set_suspects_aside(&mut self) -> Result<()> {
        if self.suspects.is_empty() {
            return Ok(());
        }
        let aside = self.root.join(ASIDE);
        files::write_if_changed(
            &aside.join("CACHEDIR.TAG"),
            "Signature: 8a477f597d28d172789f06886806bc55\n",
        )?;
        files::write_if_changed(&aside.join(".gitignore"), "*\n")?;
        if self.lock.is_none() {
            self.lock = Some(files::lock(&aside.join(LOCK), || {})?);
        }
        self.save_list()?;
        for (path, suspect) in self.suspects.iter_mut().filter(|(_, suspect)| !suspect.is_aside) {
            if path.symlink_metadata().is_ok() {
                move_to(path, &aside_of(&self.root, path))?;
            }
            suspect.is_aside = true;
            if let Some(original) = &suspect.original {
                self.originals.restore(original, path)?;
                suspect.stand_in = Stamp::of(path);
            }
        }
        self.save_list()
    }

    fn save_list(&self) -> Result<()> {
        let list = StandIns::from_iter(self.suspects.iter().map(|(path, it)| (path.clone(), it.stand_in)));
        files::save(&self.root.join(ASIDE).join(LIST), &list)
    }

    fn is_aside(&self, path: &Path) -> bool {
        self.suspects.get(path).is_some_and(|suspect| suspect.is_aside)
    }

    /// An edit must come back with the same bytes, since the user may have saved the file once more.
    fn has_come_back(&self, path: &Path, difference: Difference) -> bool {
        let is_same = || file_digest(path).ok() == file_digest(&aside_of(&self.root, path)).ok();
        self.is_aside(path) && (difference == Difference::Added || is_same())
    }

    fn undo(&mut self, path: &Path, before: &Snapshot) -> Result<()> {
        self.suspects.remove(path);
        self.undone.take(&aside_of(&self.root, path))?;
        self.undone.take(path)?;
        if self.originals.has(before, path) {
            self.originals.restore(before, path)?;
        }
        Ok(())
    }

    /// Puts back the changes that none of their cells has made again. Returns whether there were any.
    fn acquit(&mut self, cell: &str) -> Result<bool> {
        for suspect in self.suspects.values_mut().filter(|suspect| suspect.is_aside) {
            suspect.cells.remove(cell);
        }
        let acquitted = Vec::from_iter(self.suspects.extract_if(.., |_, suspect| suspect.cells.is_empty()));
        for (path, suspect) in &acquitted {
            self.put_back(path, suspect)?;
            self.acquitted.insert(path.clone());
        }
        if self.suspects.is_empty() {
            self.remove_own_folder()?;
        }
        Ok(!acquitted.is_empty())
    }

    fn remove_own_folder(&mut self) -> Result<()> {
        if self.lock.take().is_some() { remove_folder(&self.root.join(ASIDE)) } else { Ok(()) }
    }

    fn put_back(&mut self, path: &Path, suspect: &Suspect) -> Result<()> {
        // If it has been written again since, the newer version stays.
        if Stamp::of(path) != suspect.stand_in {
            return self.undone.take(&aside_of(&self.root, path));
        }
        if aside_of(&self.root, path).symlink_metadata().is_ok() {
            put_back(&self.root, path)
        } else {
            remove_file(path)
        }
    }
}

impl Drop for SourceFolder {
    fn drop(&mut self) {
        let suspects = std::mem::take(&mut self.suspects);
        let mut aside = suspects.iter().filter(|(_, suspect)| suspect.is_aside);
        // If this fails, the folder stays and the next run tries again.
        if aside.try_for_each(|(path, suspect)| self.put_back(path, suspect)).is_ok() {
            let _ = self.remove_own_folder();
        }
    }
}

/// The changed files, with a new folder in place of all that is in it. A submodule that has been checked out is a
/// pinned download, and no change. A file that was rewritten in a build tool's folder counts as added, since the tool
/// makes again what it lacks.
fn changes(before: &Snapshot, after: &Snapshot, started: i64) -> BTreeMap<PathBuf, Difference> {
    let new_folders = BTreeSet::from_iter(after.folders().filter(|folder| !before.has_folder(folder)));
    let new_repositories = after.commits.keys().filter(|folder| !before.commits.contains_key(*folder));
    let submodules =
        Vec::from_iter(new_repositories.map(Path::new).filter(|folder| before.has_folder(folder)));
    let folders = new_folders.iter().map(|folder| (*folder, Difference::Added));
    let mut changes = BTreeMap::new();
    let files = before.differences(after).map(|(path, difference)| (path.as_path(), difference));
    let unlisted = before.unlisted_writes(started, after);
    let unlisted = unlisted.iter().map(|path| (path.as_path(), Difference::Added));
    for (path, difference) in unlisted.chain(files).chain(folders) {
        let is_in_new_folder = path.parent().is_some_and(|parent| new_folders.contains(parent));
        if !is_in_new_folder && !submodules.iter().any(|folder| path.starts_with(folder)) {
            changes.insert(path.to_owned(), difference);
        }
    }
    changes
}

/// A removal shows in the stamp of the folder above.
fn came_during(path: &Path, own_code: &OwnCode) -> bool {
    let stamp = path.ancestors().find_map(Stamp::of);
    // A link that the build has made has the stamp of its target.
    path.is_symlink() || stamp.is_some_and(|stamp| own_code.was_running(&stamp))
}

fn aside_of(root: &Path, path: &Path) -> PathBuf {
    let digest = crate::system::stamp::digest(path.as_os_str().as_encoded_bytes());
    root.join(ASIDE).join(format!("{}-{}", &digest[..16], files::name_of(path)))
}

fn put_back(root: &Path, path: &Path) -> Result<()> {
    fs_err::create_dir_all(path.parent().unwrap_or(root))?;
    move_to(&aside_of(root, path), path)
}
