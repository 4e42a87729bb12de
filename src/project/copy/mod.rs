//! A copy of a project for its own backend to build in, so that the user's folder is never written to.
//!
//! A project may be one folder of a repository, and name files around it. So the copy starts at the repository's top.
//! Around the project, what git tracks is copied, and the rest is linked.

mod git;
mod stale;

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use self::git::Repository;
use crate::error::Result;
use crate::system::files::{name_of, normalize, set_modified};
use crate::system::process::check_interrupt;

/// Outside a repository, the copy starts this many folders above the project.
const LEVELS: usize = 2;

/// A finished copy.
#[cfg_attr(windows, expect(dead_code, reason = "only the launcher has to map paths"))]
pub struct Copy {
    /// The copy of the project's folder.
    pub project: PathBuf,
    /// The folder that the copy starts at, and what it stands for.
    pub top: PathBuf,
    pub original_top: PathBuf,
    /// The files that were copied from around the project.
    pub taken_from_outside: Vec<PathBuf>,
}

impl Copy {
    /// `top` must not exist. `left_out` are whlfactory's own files and folders.
    pub fn make(source: &Path, top: &Path, left_out: &[PathBuf]) -> Result<Self> {
        let (repository, is_sdist) = (Repository::around(source)?, source.join("PKG-INFO").is_file());
        let above = source.ancestors().take(if is_sdist || cfg!(windows) { 1 } else { LEVELS + 1 }).last();
        let original_top = repository.as_ref().map_or(above.unwrap_or(source), |it| &it.top).to_owned();
        let place = |path: &Path| normalize(&top.join(path.strip_prefix(&original_top).unwrap_or(path)));
        let is_tracked = |path: &Path| repository.as_ref().is_some_and(|it| it.tracks(path));
        let (mut taken_from_outside, mut repositories) = (Vec::new(), Vec::new());

        let mut walk = WalkDir::new(&original_top).into_iter();
        while let Some(entry) = walk.next() {
            check_interrupt()?;
            // What cannot be read cannot be built from either.
            let Ok(entry) = entry else { continue };
            let (path, kind) = (entry.path(), entry.file_type());
            let is_on_the_way = source.starts_with(path) || is_tracked(path);
            let is_unwanted =
                || left_out.iter().any(|ours| ours == path) || stale::is_stale(path, source, is_sdist);
            if name_of(path) == ".git" {
                repositories.extend(
                    path.parent().filter(|it| it.starts_with(source) || is_tracked(it)).map(PathBuf::from),
                );
            } else if !is_on_the_way && !path.starts_with(source) {
                if !top.starts_with(path) && !left_out.iter().any(|ours| ours == path) {
                    link(path, &place(path))?;
                }
            } else if is_on_the_way || !is_unwanted() {
                taken_from_outside
                    .extend((!kind.is_dir() && !path.starts_with(source)).then(|| path.to_owned()));
                copy_entry(path, kind, &place, &original_top)?;
                continue;
            }
            if kind.is_dir() {
                walk.skip_current_dir();
            }
        }
        // git looks into a submodule when it refreshes the repository around it.
        repositories.sort();
        repositories.iter().rev().try_for_each(|folder| git::copy_repository(folder, &place(folder)))?;
        Ok(Self { project: place(source), top: top.to_owned(), original_top, taken_from_outside })
    }

    /// The user's own file for one in the copy. Any other path stays as it is.
    #[cfg(unix)]
    pub fn original(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.top).map_or(path.to_owned(), |rest| self.original_top.join(rest))
    }
}

fn copy_entry(
    path: &Path,
    kind: walkdir::FileType,
    place: &dyn Fn(&Path) -> PathBuf,
    top: &Path,
) -> Result<()> {
    if kind.is_dir() {
        fs_err::create_dir_all(place(path))?;
    } else if kind.is_symlink() {
        let written = fs_err::read_link(path)?;
        let target = normalize(&path.with_file_name("").join(&written));
        let new = match target.starts_with(top) {
            true if written.is_relative() => written,
            true => place(&target),
            false => target,
        };
        link(&new, &place(path))?;
    } else if kind.is_file() {
        fs_err::copy(path, place(path))?;
        // Make and Cython go by the times. A read-only file on Windows has kept its own.
        let _ = set_modified(&place(path), fs_err::metadata(path)?.modified()?);
    }
    Ok(())
}

#[cfg(unix)]
fn link(target: &Path, link: &Path) -> Result<()> {
    Ok(fs_err::os::unix::fs::symlink(target, link)?)
}

/// A link takes a privilege there. Without it, the build fails if it needs the file.
#[cfg(windows)]
fn link(target: &Path, link: &Path) -> Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    let _ = if link.with_file_name("").join(target).is_dir() {
        symlink_dir(target, link)
    } else {
        symlink_file(target, link)
    };
    Ok(())
}
