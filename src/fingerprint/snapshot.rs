//! Everything in a project's folder at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::tool_files::{is_environment, written_in};
use super::{Difference, Reading, Reason, Seen, is_tool_output, key};
use crate::error::Result;
use crate::system::files::{self, name_of};
use crate::system::process::{Process, check_interrupt};
use crate::system::stamp::Stamp;
use crate::system::walk::Walk;

/// The project's files and folders, and its commit.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The same for two snapshots of the same content.
    pub digest: String,
    files: BTreeMap<PathBuf, File>,
    folders: BTreeMap<PathBuf, Folder>,
    /// Of the repository around the project and each one in it. Versions are often made from these.
    pub commits: BTreeMap<String, String>,
    /// The folders in it that a build tool has marked as its own, such as cargo's `target`.
    #[serde(skip)]
    tool_folders: Vec<PathBuf>,
    /// The folders elsewhere in which a build of this run has had such a tool write.
    #[serde(skip)]
    watched_folders: Vec<PathBuf>,
    /// The Python environments in it.
    #[serde(skip)]
    environments: BTreeSet<PathBuf>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct File {
    seen: Seen,
    is_executable: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Folder {
    /// Shows that a file has come and gone.
    stamp: Stamp,
    /// The inodes of what is in it and is no part of the project. Their coming explains a new stamp.
    others: BTreeSet<u64>,
}

/// Takes snapshots of one project, and reads a file again only when its stamp is new.
pub struct Scanner {
    root: PathBuf,
    left_out: Vec<PathBuf>,
    /// How the file names of the project's wheels start. Empty if that is not known.
    distributions: Vec<String>,
    /// Where `last` is kept between runs.
    memory: PathBuf,
    last: Snapshot,
    watched: BTreeSet<PathBuf>,
}

impl File {
    fn read(path: &Path) -> Option<Self> {
        let is_executable = files::is_executable(&path.metadata().ok()?);
        Some(Self { seen: Seen::of(path, Reading::Small)?, is_executable })
    }

    /// Equal for two files of the same bytes and mode. A file that was too large to read goes by its stamp.
    fn content(&self) -> String {
        let Stamp { size, inode, modified, changed } = self.seen.stamp;
        let bytes =
            self.seen.digest.clone().unwrap_or_else(|| format!("{size} {inode} {modified} {changed}"));
        format!("{bytes} {}", self.is_executable)
    }
}

impl Scanner {
    pub fn new(root: &Path, left_out: Vec<PathBuf>, distributions: &[&str], memory: PathBuf) -> Self {
        let distributions =
            distributions.iter().map(|name| name.to_lowercase().replace(['-', '.'], "_") + "-");
        let last = files::load(&memory).unwrap_or_default();
        let distributions = distributions.collect();
        Self { root: root.to_owned(), left_out, distributions, memory, last, watched: BTreeSet::new() }
    }

    /// Has later snapshots tell of writes to these folders of a build tool's, wherever they are.
    pub fn watch(&mut self, folders: BTreeSet<PathBuf>) {
        self.watched.extend(folders);
    }

    pub fn scan(&mut self) -> Result<Snapshot> {
        let mut now = Snapshot::default();
        let around = files::repository_of(&self.root);
        now.commits.extend(around.map(commit_of));
        let mut walk = WalkDir::new(&self.root).follow_links(true).into_iter();
        while let Some(entry) = walk.next() {
            check_interrupt()?;
            // What cannot be read cannot be built from either.
            let Ok(entry) = entry else { continue };
            let Some(stamp) = Stamp::of(entry.path()) else { continue };
            let path = entry.path();
            let key = PathBuf::from(&*path.to_string_lossy());
            if entry.depth() > 1 && path.ends_with(".git") {
                now.commits.extend(path.parent().map(commit_of));
            }
            let is_root = entry.depth() == 0;
            let is_folder = entry.file_type().is_dir();
            if !is_root && !self.is_source(path) {
                now.note_other(&key, stamp);
                if is_folder {
                    if is_environment(path) {
                        now.environments.insert(key);
                    } else if self.is_build_tools_folder(path, &key) {
                        now.tool_folders.push(key);
                    }
                    walk.skip_current_dir();
                }
            } else if !is_root && self.left_out.iter().any(|ours| ours.starts_with(path)) {
                // A folder above one of our outputs comes with it, but may hold sources too.
                now.note_other(&key, stamp);
            } else if is_folder {
                now.folders.insert(key, Folder { stamp, others: BTreeSet::new() });
            } else if let Some(file) = self.unchanged_file(&key, stamp).or_else(|| File::read(path)) {
                now.files.insert(key, file);
            }
        }
        let is_covered = |folder: &PathBuf| {
            now.has_folder(folder) || now.tool_folders.iter().any(|marked| folder.starts_with(marked))
        };
        now.watched_folders = self.watched.iter().filter(|folder| !is_covered(folder)).cloned().collect();
        now.digest = now.digest();
        if now.files != self.last.files {
            files::save(&self.memory, &now)?;
            self.last = now.clone();
        }
        Ok(now)
    }

    /// What the last scan knew of a file, if its stamp is the same.
    fn unchanged_file(&self, key: &Path, stamp: Stamp) -> Option<File> {
        self.last.files.get(key).filter(|file| file.seen.stamp == stamp).cloned()
    }

    /// Whether a build tool has marked a folder as its own. The marked folders with a dot are of tests and editors.
    fn is_build_tools_folder(&self, path: &Path, key: &PathBuf) -> bool {
        path.join("CACHEDIR.TAG").exists() && !name_of(path).starts_with('.') && !self.left_out.contains(key)
    }

    /// Another project's wheel may be among what this one is made of.
    fn is_source(&self, path: &Path) -> bool {
        let name = name_of(path).to_lowercase();
        let is_foreign_wheel = name.ends_with(".whl")
            && !self.distributions.is_empty()
            && !self.distributions.iter().any(|own| name.starts_with(own));
        !self.left_out.iter().any(|other| other == path) && (is_foreign_wheel || !is_tool_output(path))
    }
}

/// A repository's folder, with a digest of its commit, branch, tags and own list of ignored files.
fn commit_of(repository: &Path) -> (String, String) {
    let git =
        Process::new("git").args(["rev-parse", "HEAD", "--tags", "--symbolic-full-name", "HEAD", "--tags"]);
    let ignored = std::fs::read(repository.join(".git/info/exclude")).ok();
    (repository.display().to_string(), key(&(git.current_dir(repository).output().ok(), ignored)))
}

impl Snapshot {
    /// Tells the folder above `path` that this entry of it is no part of the project.
    fn note_other(&mut self, path: &Path, stamp: Stamp) {
        if let Some(folder) = path.parent().and_then(|parent| self.folders.get_mut(parent)) {
            folder.others.insert(stamp.inode);
        }
    }

    /// A digest of the commits, the files' contents and the folders' names.
    fn digest(&self) -> String {
        let mut hasher = Sha256::new_with_prefix(key(&self.commits));
        let folders = self.folders.keys().map(|path| (path, String::new()));
        for (path, content) in self.files.iter().map(|(path, file)| (path, file.content())).chain(folders) {
            hasher.update(format!("{}\0{content}\0", path.display()));
        }
        hex::encode(hasher.finalize())
    }

    pub fn files(&self) -> impl Iterator<Item = (&Path, &Seen)> {
        self.files.iter().map(|(path, file)| (path.as_path(), &file.seen))
    }

    pub fn file(&self, path: &Path) -> Option<&Seen> {
        self.files.get(path).map(|file| &file.seen)
    }

    #[cfg(unix)]
    pub fn is_executable(&self, path: &Path) -> bool {
        self.files.get(path).is_some_and(|file| file.is_executable)
    }

    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.folders.keys().map(PathBuf::as_path)
    }

    pub fn has_folder(&self, path: &Path) -> bool {
        self.folders.contains_key(path)
    }

    /// A snapshot of one of its files.
    pub fn only(&self, path: &Path) -> Self {
        let file = self.files.get_key_value(path).map(|(path, file)| (path.clone(), file.clone()));
        Self { files: file.into_iter().collect(), ..Self::default() }
    }

    /// Something outside the trees that has been written to between this, taken at `time`, and `later`.
    pub fn first_written(&self, time: i64, later: &Self) -> Option<PathBuf> {
        let mut own = self.differences(later).map(|(path, _)| path).chain(self.written_to(later));
        // A build that finds another's output in a watched folder may have nothing to write.
        if let Some(path) = own.next().or(later.watched_folders.first()) {
            return Some(path.clone());
        }
        let mut of_tools = later.tool_folders.iter().flat_map(|folder| Walk::new(folder).paths());
        of_tools.find(|path| Stamp::of(path).is_some_and(|stamp| stamp.changed > time))
    }

    /// What has been written in between where snapshots do not look: each new environment, and all that is new or
    /// changed in a build tool's folder. A new folder stands for all that is in it.
    pub fn unlisted_writes(&self, time: i64, later: &Self) -> Vec<PathBuf> {
        let is_new = |folder: &PathBuf| {
            !self.has_folder(folder)
                && !self.tool_folders.contains(folder)
                && !self.environments.contains(folder)
        };
        let mut written = Vec::from_iter(later.environments.iter().filter(|folder| is_new(folder)).cloned());
        for folder in &later.tool_folders {
            if is_new(folder) {
                written.push(folder.clone());
            } else {
                written.extend(written_in(folder, time));
            }
        }
        written.extend(later.watched_folders.iter().flat_map(|folder| written_in(folder, time)));
        written
    }

    /// The files that have other content in `later`, or that only one of the two has.
    pub fn differences<'a>(&'a self, later: &'a Self) -> impl Iterator<Item = (&'a PathBuf, Difference)> {
        let changed = self.files.iter().filter_map(|(path, file)| match later.files.get(path) {
            None => Some((path, Difference::Removed)),
            Some(now) => {
                (now != file && now.content() != file.content()).then_some((path, Difference::Edited))
            }
        });
        let added = later.files.keys().filter(|path| !self.files.contains_key(*path));
        changed.chain(added.map(|path| (path, Difference::Added)))
    }

    /// The files and folders of both that have been written to in between, whatever they hold now.
    pub fn written_to<'a>(&'a self, later: &'a Self) -> impl Iterator<Item = &'a PathBuf> {
        let files =
            self.files.iter().filter(|(path, file)| later.files.get(*path).is_some_and(|now| now != *file));
        let folders = self.folders.iter().filter(|(path, folder)| {
            later
                .folders
                .get(*path)
                .is_some_and(|now| now.stamp != folder.stamp && now.others == folder.others)
        });
        files.map(|(path, _)| path).chain(folders.map(|(path, _)| path))
    }

    /// Gives the files that `later` has with the same bytes their old times back, so that no tool takes them for new.
    pub fn restore_times(&self, later: &Self) {
        for (path, file) in &self.files {
            if later.files.get(path).is_some_and(|now| now != file && now.content() == file.content()) {
                // Where this fails, more is compiled.
                let _ = files::set_modified(path, file.seen.stamp.modified_time());
            }
        }
    }

    pub fn first_change(&self, later: &Self) -> Option<Reason> {
        if let Some((path, difference)) = self.differences(later).next() {
            return Some(match difference {
                Difference::Edited => Reason::Edited(path.clone()),
                Difference::Added => Reason::Added(path.clone()),
                Difference::Removed => Reason::Removed(path.clone()),
            });
        }
        if let Some(folder) = later.folders().find(|folder| !self.has_folder(folder)) {
            return Some(Reason::Added(folder.to_owned()));
        }
        if let Some(folder) = self.folders().find(|folder| !later.has_folder(folder)) {
            return Some(Reason::Removed(folder.to_owned()));
        }
        (self.commits != later.commits).then(|| Reason::Setting("git's commit".to_owned()))
    }
}
