//! Gives a copy of a project a repository of its own, so that a version from git comes out right. Even
//! `git describe --dirty` writes to a repository.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::error::Result;
use crate::system::files::{name_of, normalize, real, repository_of, slashed, write_whole};
use crate::system::process::{Process, check_interrupt};

/// The copy borrows the objects, and has no use for the rest. Each submodule gets a repository in its own folder.
const NOT_COPIED: [&str; 9] =
    ["objects", "modules", "worktrees", "lfs", "logs", "hooks", "commondir", "gitdir", "config.worktree"];

/// The repository that tracks a project.
pub struct Repository {
    pub top: PathBuf,
    /// Its files and those of its submodules, and the folders above them.
    tracked: HashSet<PathBuf>,
}

fn git(folder: &Path, arguments: &str) -> Process {
    Process::new("git").args(arguments.split(' ')).current_dir(folder)
}

impl Repository {
    /// `None` if the project merely lies inside a checkout.
    pub fn around(source: &Path) -> Result<Option<Self>> {
        let found = Self::find(source);
        // An interrupted git has not answered, which must not pass for "no repository".
        check_interrupt()?;
        Ok(found)
    }

    fn find(source: &Path) -> Option<Self> {
        let top = repository_of(source)?.to_owned();
        let listed = git(&top, "ls-files -z --recurse-submodules").output().ok()?;
        let mut tracked = HashSet::new();
        for file in listed.split_terminator('\0').map(|file| top.join(file)) {
            for path in file.ancestors().take_while(|path| path.starts_with(&top)) {
                // The folders above one that is known are known too.
                if !tracked.insert(path.to_owned()) {
                    break;
                }
            }
        }
        (top == source || tracked.contains(source)).then_some(Self { top, tracked })
    }

    pub fn tracks(&self, path: &Path) -> bool {
        self.tracked.contains(path)
    }
}

/// The outermost folders in `source` that git ignores. There are none outside a repository.
pub fn ignored_folders(source: &Path) -> Vec<PathBuf> {
    let listed = git(source, "ls-files -z --others --ignored --exclude-standard --directory").output();
    let listed = listed.unwrap_or_default();
    let folders = listed.split_terminator('\0').filter_map(|name| name.strip_suffix('/'));
    folders.map(|name| normalize(&source.join(name))).filter(|folder| folder.starts_with(source)).collect()
}

/// `folder` has a `.git`, which may be a file that names the real place. One that git cannot read is left out.
pub fn copy_repository(folder: &Path, copy: &Path) -> Result<()> {
    let Ok(answer) = git(folder, "rev-parse --git-common-dir --git-dir").output() else {
        return check_interrupt();
    };
    let to = copy.join(".git");
    let mut places = Vec::from_iter(answer.lines().flat_map(|line| real(folder.join(line))));
    places.dedup();
    // A linked worktree has its own HEAD and index, which go over the main one's.
    for place in &places {
        let is_wanted =
            |entry: &walkdir::DirEntry| entry.depth() != 1 || !NOT_COPIED.contains(&&*name_of(entry.path()));
        for entry in WalkDir::new(place).follow_links(true).into_iter().filter_entry(is_wanted).flatten() {
            let target = to.join(entry.path().strip_prefix(place).expect("a walk stays in its folder"));
            if entry.file_type().is_dir() {
                fs_err::create_dir_all(target)?;
            } else if entry.file_type().is_file()
                && entry.path().extension().is_none_or(|suffix| suffix != "lock")
            {
                fs_err::copy(entry.path(), target)?;
            }
        }
    }
    let Some(common) = places.first() else { return Ok(()) };
    write_whole(&to.join("objects/info/alternates"), slashed(common.join("objects")) + "\n")?;
    let configure = |arguments: &str| {
        git(folder, "config --file").arg(to.join("config")).args(arguments.split(' ')).output()
    };
    // git fails if there is no such setting.
    let _ = configure("--unset core.worktree");
    configure("core.bare false")?;
    configure("core.fsmonitor false")?;
    // The index has the times and inodes of the originals. git fails here if a file is really edited.
    let _ = git(copy, "update-index -q --refresh").output();
    check_interrupt()
}

/// Has git take a file of the copy for unchanged.
pub fn overlook(file: &Path) {
    // If this fails, the version says that the checkout is dirty.
    let _ = git(&file.with_file_name(""), "update-index --assume-unchanged --").arg(name_of(file)).output();
}
