//! A copy of a project for its own backend to build in, so that the user's folder is never written to.
//!
//! A project may be one folder of a repository, and name files around it. So the copy starts at the repository's top.
//! Around the project, what git tracks and what the build files name is copied, and the rest is linked.

mod git;
mod stale;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use regex::regex;
use walkdir::WalkDir;

pub(super) use self::git::Repository;
pub use self::stale::CopyRules;
use crate::error::Result;
use crate::system::files::{name_of, normalize, real, set_modified, symlink};
use crate::system::limits::TEXT_FILE;
use crate::system::process::check_interrupt;

/// Outside a repository, the copy starts this many folders above the project.
const LEVELS: usize = 2;
/// A ZIP file has no dates before 1980.
const YEAR_1981: Duration = Duration::from_secs(11 * 366 * 86_400);
const BUILD_FILES: [&str; 6] =
    ["setup.py", "setup.cfg", "pyproject.toml", "CMakeLists.txt", "Makefile", "meson.build"];

/// A finished copy.
#[derive(Default)]
pub struct Copy {
    /// The copy of the project's folder.
    pub project: PathBuf,
    /// The folder that the copy starts at, and what it stands for.
    pub top: PathBuf,
    pub original_top: PathBuf,
    /// The files and folders that were copied from around the project.
    pub taken_from_outside: Vec<PathBuf>,
    /// The originals that links lead to. A build must not write there.
    pub linked: Vec<PathBuf>,
    /// The extension modules that were left out, from the project's folder.
    pub stale_modules: Vec<PathBuf>,
    /// The links that had to be written differently.
    turned: Vec<PathBuf>,
}

impl Copy {
    /// `top` must not exist.
    pub fn make(source: &Path, top: &Path, rules: &CopyRules) -> Result<Self> {
        let repository = if rules.is_sdist { None } else { Repository::around(source)? };
        let above = source.ancestors().take(if rules.is_sdist { 1 } else { LEVELS + 1 }).last();
        let original_top = repository.as_ref().map_or(above.unwrap_or(source), |it| &it.top).to_owned();
        let mut copy = Self { top: top.to_owned(), original_top: original_top.clone(), ..Self::default() };
        copy.project = copy.place(source);
        let is_tracked = |path: &Path| repository.as_ref().is_some_and(|it| it.tracks(path));
        let (named, mut repositories) = (named_neighbours(source), Vec::new());

        let mut walk = WalkDir::new(&original_top).into_iter();
        while let Some(entry) = walk.next() {
            check_interrupt()?;
            // What cannot be read cannot be built from either.
            let Ok(entry) = entry else { continue };
            let (path, is_inside) = (entry.path(), entry.path().starts_with(source));
            let is_needed = source.starts_with(path) || is_tracked(path);
            let is_wanted = is_inside || named.iter().any(|neighbour| path.starts_with(neighbour));
            if name_of(path) == ".git" {
                repositories
                    .extend(path.parent().filter(|it| is_wanted || is_tracked(it)).map(PathBuf::from));
            } else if !is_needed
                && (rules.left_out.iter().any(|ours| ours == path)
                    || is_wanted && rules.is_stale(path, source))
            {
                copy.stale_modules.extend(
                    path.strip_prefix(source).ok().filter(|it| stale::is_module(it)).map(PathBuf::from),
                );
            } else if is_needed || is_wanted {
                let is_watched = !is_inside && (is_wanted || is_tracked(path));
                copy.taken_from_outside.extend(is_watched.then(|| path.to_owned()));
                copy.add(path, entry.file_type())?;
                continue;
            } else if !top.starts_with(path) {
                copy.linked.extend(real(path));
                link(path, &copy.place(path))?;
            }
            if entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
        }
        copy.linked.retain(|original| !top.starts_with(original));
        // git looks into a submodule when it refreshes the repository around it.
        repositories.sort();
        repositories.iter().rev().try_for_each(|folder| git::copy_repository(folder, &copy.place(folder)))?;
        copy.turned.iter().filter(|it| is_tracked(it)).for_each(|link| git::overlook(&copy.place(link)));
        Ok(copy)
    }

    /// The user's own file for one in the copy. Any other path stays as it is.
    #[cfg(unix)]
    pub fn original(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.top).map_or(path.to_owned(), |rest| self.original_top.join(rest))
    }

    fn place(&self, original: &Path) -> PathBuf {
        normalize(&self.top.join(original.strip_prefix(&self.original_top).unwrap_or(original)))
    }

    fn add(&mut self, path: &Path, kind: walkdir::FileType) -> Result<()> {
        let place = self.place(path);
        if kind.is_dir() {
            fs_err::create_dir_all(place)?;
        } else if kind.is_symlink() {
            let written = fs_err::read_link(path)?;
            let target = normalize(&path.with_file_name("").join(&written));
            let is_within = target.starts_with(&self.original_top);
            let new = if is_within && written.is_relative() { written.clone() } else { self.place(&target) };
            self.linked.extend(real(path).ok().filter(|_| !is_within));
            self.turned.extend((new != written).then(|| path.to_owned()));
            link(&new, &place)?;
        } else if kind.is_file() {
            fs_err::copy(path, &place)?;
            // Make and Cython go by the times. A read-only file on Windows has kept its own.
            let time = fs_err::metadata(path)?.modified()?;
            // This may be prebuilt, or an earlier build's. If the backend makes it, it must find it out of date.
            let is_doubtful = name_of(path).ends_with(".abi3.so");
            let _ = set_modified(&place, if is_doubtful { UNIX_EPOCH + YEAR_1981 } else { time });
        }
        Ok(())
    }
}

/// What the project's build files seem to name beside or above it, as in `../core` or `parent / "core"`.
fn named_neighbours(source: &Path) -> Vec<PathBuf> {
    let text =
        BUILD_FILES.map(|name| TEXT_FILE.read_lossy(&source.join(name)).unwrap_or_default()).join("\n");
    let found = regex!(r#"(?:\.\./|(?:\.\.["']|\.parent|pardir)[ ,/]+["'])(\w[\w.-]*)"#).captures_iter(&text);
    let names = HashSet::<String>::from_iter(found.map(|found| found[1].to_owned()));
    let places =
        source.ancestors().skip(1).take(LEVELS).flat_map(|above| names.iter().map(|name| above.join(name)));
    places.filter(|place| !source.starts_with(place)).collect()
}

/// Where Windows refuses, the build fails only if it needs the file.
fn link(target: &Path, link: &Path) -> Result<()> {
    Ok(symlink(target, link).or_else(|error| if cfg!(windows) { Ok(()) } else { Err(error) })?)
}
