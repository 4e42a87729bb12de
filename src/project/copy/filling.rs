//! Walks the user's files, and puts each in the copy, leaves it out or withholds it.

use std::collections::VecDeque;
use std::fs::FileType;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::bulk::{self, BULK};
use super::git::{self, Repository};
use super::stand_in::StandIns;
use super::{Copy, CopyRules, Need, Needs, Sign, Withheld, neighbours, stale};
use crate::error::Result;
use crate::fingerprint::is_tool_output;
use crate::system::files::{is_executable, name_of, normalize, real, set_modified, slashed, symlink};
use crate::system::process::check_interrupt;
use crate::system::stamp::digest;

/// A ZIP file has no dates before 1980.
const YEAR_1981: Duration = Duration::from_secs(11 * 366 * 86_400);

/// A copy that is being made.
pub struct Filling<'a> {
    source: &'a Path,
    folder: &'a Path,
    rules: &'a CopyRules,
    needs: &'a Needs,
    can_watch: bool,
    repository: Option<Repository>,
    named: Vec<PathBuf>,
    ignored_bulk: Vec<PathBuf>,
    copy: Copy,
    /// The links wait until it is known which of their targets the copy has.
    links: VecDeque<Entry>,
    /// The targets of links that were copied to a place of their own, each with that place.
    targets: Vec<(PathBuf, PathBuf)>,
    /// The folders with a `.git`, each with its place.
    repositories: Vec<(PathBuf, PathBuf)>,
    /// The places of tracked links that had to be written differently.
    turned: Vec<PathBuf>,
}

/// A file, folder or link of the user's, on its way into the copy.
struct Entry {
    path: PathBuf,
    place: PathBuf,
    kind: FileType,
    /// Whether nothing in it is withheld for its size.
    is_whole: bool,
    /// Whether a snapshot of the project covers it.
    is_in_snapshot: bool,
}

impl<'a> Filling<'a> {
    pub fn new(
        source: &'a Path,
        folder: &'a Path,
        rules: &'a CopyRules,
        needs: &'a Needs,
        can_watch: bool,
    ) -> Result<Self> {
        let repository = if rules.is_sdist { None } else { Repository::around(source)? };
        let original_top = match &repository {
            Some(repository) => &repository.top,
            None if rules.is_sdist => source,
            None => source.ancestors().take(neighbours::LEVELS + 1).last().unwrap_or(source),
        };
        let mut copy =
            Copy { top: folder.join("top"), original_top: original_top.to_owned(), ..Copy::default() };
        copy.project = copy.place(source).expect("the top is above the project");
        Ok(Self {
            source,
            folder,
            rules,
            needs,
            can_watch,
            repository,
            named: neighbours::named_by(source),
            ignored_bulk: rules.ignored_bulk(source),
            copy,
            links: VecDeque::new(),
            targets: Vec::new(),
            repositories: Vec::new(),
            turned: Vec::new(),
        })
    }

    pub fn finish(mut self) -> Result<Copy> {
        let path = self.copy.original_top.clone();
        let kind = fs_err::metadata(&path)?.file_type();
        let is_in_snapshot = path == self.source;
        self.add(Entry {
            path,
            place: self.copy.top.clone(),
            kind,
            is_whole: self.rules.is_sdist,
            is_in_snapshot,
        })?;
        while let Some(link) = self.links.pop_front() {
            self.add_link(link)?;
        }
        // git looks into a submodule when it refreshes the repository around it.
        self.repositories.sort();
        for (folder, place) in self.repositories.iter().rev() {
            git::copy_repository(folder, place)?;
        }
        for link in &self.turned {
            git::overlook(link);
        }
        for withheld in &mut self.copy.withheld {
            if let Sign::StandIns(stand_ins) = &mut withheld.sign {
                stand_ins.start_watching()?;
            }
        }
        Ok(self.copy)
    }

    fn add(&mut self, entry: Entry) -> Result<()> {
        check_interrupt()?;
        // What comes and goes beside the project is none of its business.
        let is_only_above = self.source.starts_with(&entry.path) && !self.is_tracked(&entry.path);
        // The wheels change the listing of their folder.
        let is_output_folder = self.rules.left_out.contains(&entry.path);
        if !entry.is_in_snapshot && !is_only_above && !is_output_folder {
            self.copy.taken_from_outside.push(entry.path.clone());
        }
        if entry.kind.is_dir() {
            self.add_folder(entry)?;
        } else if entry.kind.is_symlink() {
            self.links.push_back(entry);
        } else if entry.kind.is_file() {
            self.add_file(&entry)?;
        }
        Ok(())
    }

    fn add_folder(&mut self, mut folder: Entry) -> Result<()> {
        fs_err::create_dir_all(&folder.place)?;
        let is_on_the_way = self.source.starts_with(&folder.path) && folder.place.starts_with(&self.copy.top);
        if !is_on_the_way && std::fs::read_dir(&folder.path).is_err() {
            return forbid(&folder.place);
        }
        folder.is_whole |= self.needs.0.contains(&Need::Whole(folder.path.clone()));
        let is_beside = !folder.path.starts_with(self.source) && !self.is_wanted_neighbour(&folder.path);
        let is_around = is_beside && (is_on_the_way || self.is_tracked(&folder.path));

        let mut untracked = Vec::new();
        for child in self.children(&folder) {
            if child.path.ends_with(".git") {
                if !is_around || self.is_tracked(&folder.path) {
                    self.repositories.push((folder.path.clone(), folder.place.clone()));
                }
            } else if self.is_tracked(&child.path) || is_on_the_way && self.source.starts_with(&child.path) {
                self.add(child)?;
            } else if is_around && !self.is_wanted_neighbour(&child.path) {
                self.withhold_neighbour(&child)?;
            } else if !self.rules.leaves_out(&child.path, child.kind.is_dir(), self.source) {
                untracked.push(child);
            } else if child.path.starts_with(self.source) && stale::is_module(&child.path) {
                self.copy.stale_modules.push(child.path);
            }
        }
        if is_on_the_way || is_around || folder.is_whole || !self.is_to_withhold(&folder, &untracked) {
            for child in untracked {
                self.add(child)?;
            }
            return Ok(());
        }
        self.withhold_in(&folder, &untracked)
    }

    fn children(&self, folder: &Entry) -> Vec<Entry> {
        let mut children = Vec::new();
        for child in std::fs::read_dir(&folder.path).into_iter().flatten().flatten() {
            let Ok(kind) = child.file_type() else { continue };
            let path = child.path();
            let is_in_snapshot =
                path == self.source || folder.is_in_snapshot && !self.is_skipped_by_snapshot(&path, kind);
            let place = folder.place.join(child.file_name());
            children.push(Entry { path, place, kind, is_whole: folder.is_whole, is_in_snapshot });
        }
        // A user may pass through a folder, such as /home, without being allowed to list it.
        if children.is_empty()
            && let Some(path) = self.source.ancestors().find(|path| path.parent() == Some(&folder.path))
        {
            let place = folder.place.join(name_of(path));
            let is_in_snapshot = path == self.source;
            children.push(Entry {
                path: path.to_owned(),
                place,
                kind: folder.kind,
                is_whole: false,
                is_in_snapshot,
            });
        }
        children
    }

    fn is_skipped_by_snapshot(&self, path: &Path, kind: FileType) -> bool {
        if self.ignored_bulk.iter().any(|folder| folder == path) {
            return true;
        }
        // Hidden folders go unwatched: tests and editors write their caches there between two runs.
        if !kind.is_dir() || name_of(path).starts_with('.') {
            return false;
        }
        is_tool_output(path) || self.rules.left_out.iter().any(|ours| ours == path)
    }

    fn is_tracked(&self, path: &Path) -> bool {
        self.repository.as_ref().is_some_and(|repository| repository.tracks(path))
    }

    fn is_wanted_neighbour(&self, path: &Path) -> bool {
        let is_wanted = |path: &Path| {
            self.named.iter().any(|named| named == path)
                || self.needs.0.contains(&Need::Neighbour(path.to_owned()))
        };
        path.ancestors().take_while(|path| !self.source.starts_with(path)).any(is_wanted)
    }

    /// Whether the `untracked` entries of a folder are to wait until the build asks for them.
    fn is_to_withhold(&self, folder: &Entry, untracked: &[Entry]) -> bool {
        if !self.can_watch {
            let is_environment =
                ["pyvenv.cfg", "conda-meta"].iter().any(|mark| folder.path.join(mark).exists());
            let is_linked = self.targets.iter().any(|(target, _)| *target == folder.path);
            if !is_environment && !is_linked {
                return false;
            }
        }
        // A build is likely to list a tracked folder. So a large folder in it is withheld by itself.
        let is_tracked = self.is_tracked(&folder.path);
        let mut total = 0;
        for entry in untracked {
            let cost = bulk::cost(&entry.path, self.source, self.rules);
            if !(is_tracked && entry.kind.is_dir() && cost > BULK) {
                total += cost;
            }
            if total > BULK {
                return true;
            }
        }
        false
    }

    /// The folder itself is there, so a build can ask whether it is a package without its being copied.
    fn withhold_in(&mut self, folder: &Entry, untracked: &[Entry]) -> Result<()> {
        let need = Need::Whole(folder.path.clone());
        if !self.can_watch {
            let names = [slashed(&folder.place), format!("{}/", name_of(&folder.place))];
            self.copy.withheld.push(Withheld { need, sign: Sign::Named(names) });
            return Ok(());
        }
        let mut stand_ins = StandIns::default();
        for entry in untracked {
            stand_ins.add(&entry.place)?;
        }
        stand_ins.add_listing(&folder.place);
        self.copy.withheld.push(Withheld { need, sign: Sign::StandIns(stand_ins) });
        Ok(())
    }

    fn withhold_neighbour(&mut self, entry: &Entry) -> Result<()> {
        let name = name_of(&entry.path);
        // A build that needs one untracked file of a tracked folder is likely to need the others too.
        let folder = entry.path.parent().expect("a neighbour is in a folder");
        let wanted = if self.source.starts_with(folder) { &entry.path } else { folder };
        let need = Need::Neighbour(wanted.to_owned());
        // Outside a repository, the neighbours may be a user's home. Tools look for their settings in its hidden folders.
        let is_hidden_folder = name.starts_with('.') && entry.kind.is_dir() && self.repository.is_none();
        if !self.can_watch || is_hidden_folder {
            let names = [slashed(&entry.place), format!("../{name}")];
            self.copy.withheld.push(Withheld { need, sign: Sign::Named(names) });
            return Ok(());
        }
        let mut stand_ins = StandIns::default();
        if entry.kind.is_dir() && self.repository.is_some() {
            // A pattern such as `build/` has git ignore only a real folder.
            fs_err::create_dir(&entry.place)?;
            for child in self.children(entry) {
                stand_ins.add(&child.place)?;
            }
            stand_ins.add_listing(&entry.place);
        } else {
            stand_ins.add(&entry.place)?;
        }
        self.copy.withheld.push(Withheld { need, sign: Sign::StandIns(stand_ins) });
        Ok(())
    }

    fn add_file(&self, Entry { path, place, .. }: &Entry) -> Result<()> {
        if let Err(error) = fs_err::copy(path, place) {
            return match std::fs::File::open(path) {
                Ok(_) => Err(error.into()),
                Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
                // The build fails, as it would under pip, only if it reads the file.
                Err(_) => {
                    fs_err::write(place, "")?;
                    forbid(place)
                }
            };
        }
        // Make and Cython go by the times. If the build has a rule for an object that another Python may have left, it
        // must find that object out of date.
        let mut time = fs_err::metadata(path)?.modified()?;
        if stale::is_built_for_a_python(path) {
            time = UNIX_EPOCH + YEAR_1981;
        }
        // A read-only file on Windows has kept its own time.
        let _ = set_modified(place, time);
        Ok(())
    }

    fn add_link(&mut self, link: Entry) -> Result<()> {
        let written = fs_err::read_link(&link.path)?;
        let target = normalize(&link.path.with_file_name("").join(&written));
        let target_place = match self.place_among_copied(&target) {
            Some(place) => place,
            None => self.add_target(&link, real(&link.path).unwrap_or(target))?,
        };
        let is_still_right = normalize(&link.place.with_file_name("").join(&written)) == target_place;
        if !is_still_right && self.is_tracked(&link.path) {
            self.turned.push(link.place.clone());
        }
        let Err(error) = symlink(if is_still_right { &written } else { &target_place }, &link.place) else {
            return Ok(());
        };
        if cfg!(unix) {
            return Err(error.into());
        }
        // On Windows a link takes a privilege, so it becomes a copy of its target.
        let Ok(path) = real(&link.path) else { return Ok(()) };
        if link.path.starts_with(&path) {
            return Ok(());
        }
        let kind = fs_err::metadata(&path)?.file_type();
        self.add(Entry { path, kind, ..link })
    }

    /// `None` if the file is outside the project, and has not been copied.
    fn place_among_copied(&self, path: &Path) -> Option<PathBuf> {
        if let Some(place) = self.copy.place(path)
            && (path.starts_with(self.source) || place.exists())
        {
            return Some(place);
        }
        let (target, place) = self.targets.iter().find(|(target, _)| path.starts_with(target))?;
        Some(normalize(&place.join(path.strip_prefix(target).ok()?)))
    }

    /// Copies what a link leads to, and returns its place.
    fn add_target(&mut self, link: &Entry, path: PathBuf) -> Result<PathBuf> {
        if let Some(place) = self.place_among_copied(&path) {
            return Ok(place);
        }
        let metadata = path.metadata().ok();
        if metadata.as_ref().is_some_and(|metadata| must_stay(&path, metadata)) {
            return Ok(path);
        }
        let home = self.folder.join("linked").join(&digest(path.as_os_str().as_encoded_bytes())[..8]);
        fs_err::create_dir_all(&home)?;
        let place = home.join(name_of(&link.path));
        self.targets.push((path.clone(), place.clone()));
        if let Some(metadata) = metadata {
            let kind = metadata.file_type();
            let is_in_snapshot = link.is_in_snapshot;
            self.add(Entry { path, place: place.clone(), kind, is_whole: false, is_in_snapshot })?;
        }
        Ok(place)
    }
}

/// A program or a shared library finds its own files from where it lies, and a device cannot be copied.
fn must_stay(path: &Path, metadata: &std::fs::Metadata) -> bool {
    if !metadata.is_file() {
        return !metadata.is_dir();
    }
    let is_library = regex::regex!(r"\.(?:so(?:\.\d+)*|dylib)$").is_match(&name_of(path));
    is_library || is_executable(metadata)
}

/// Makes a file or folder of the copy as unreadable as its original.
fn forbid(_place: &Path) -> Result<()> {
    #[cfg(unix)]
    fs_err::set_permissions(_place, std::os::unix::fs::PermissionsExt::from_mode(0o000))?;
    #[cfg(windows)]
    crate::system::files::remove_file(_place).or_else(|_| crate::system::files::remove_folder(_place))?;
    Ok(())
}
