//! The files that a release's folder holds, and how messages name them.

use std::path::{Path, PathBuf};

use crate::audit::finding;
use crate::error::{Error, Result, counted};
use crate::event::Observer;
use crate::fingerprint::is_tool_folder;
use crate::system::files::{children, name_of};
use crate::system::limits::file_size;
use crate::system::stamp::file_digest;
use crate::system::walk::Walk;
use crate::wheel::SdkFormat;

const LONGEST_LINE: usize = 4096;

/// The endings that sdists and built distributions had before the standards chose one for each.
const OLD_FORMS: [&str; 6] = [".zip", ".tgz", ".tar", ".tar.bz2", ".tar.xz", ".egg"];

/// The ending of a wheel's debug information, which lies beside it.
const DEBUG_ARCHIVE: &str = ".debug.zip";

/// How far down a job's wheels may lie, as in `artifacts/linux/dist`, or an index's, as in `site/cu129/demo`.
const DEEPEST: usize = 3;

/// The wheels and sdists directly in a folder, in order of name. Such a file stands for itself.
fn distributions_in(path: &Path, observer: &dyn Observer) -> Result<Vec<PathBuf>> {
    choose(path, entries(path), observer)
}

/// The same for several paths. Of files with the same name and bytes, it gives one.
pub fn distributions_in_all(paths: &[PathBuf], observer: &dyn Observer) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        files.extend(distributions_in(path, observer)?);
    }
    without_copies(files)
}

/// Like `distributions_in_all`, but a folder with no wheel of its own stands for its subfolders too.
pub fn distributions_under(paths: &[PathBuf], observer: &dyn Observer) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let own = entries(path);
        if own.iter().any(|file| is_wheel(file)) {
            let below = subfolders(path).into_iter().filter(|folder| !paths.contains(folder));
            let with_wheels = below.filter(|folder| children(folder).iter().any(|file| is_wheel(file)));
            let names = with_wheels.map(|folder| folder.display().to_string());
            let cure = "if they are part of the release, name them too";
            if let Some(warning) = finding("the wheels of some subfolders are left out", names, cure) {
                observer.warn(&warning);
            }
            files.extend(choose(path, own, observer)?);
        } else {
            files.extend(choose(path, entries_down_to_wheels(path, DEEPEST), observer)?);
        }
    }
    without_copies(files)
}

/// All the wheels and sdists in a folder and its subfolders, which may be an index with many releases.
pub(super) fn all_below(path: &Path) -> Vec<PathBuf> {
    let mut files = entries(path);
    if path.is_dir() {
        files = Walk::new(path).sorted().max_depth(DEEPEST).skipping(is_passed_over).paths().collect();
    }
    files.retain(|file| file.is_file() && (is_wheel(file) || is_sdist(file)));
    files
}

fn entries(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() { children(path) } else { vec![path.to_owned()] }
}

fn entries_down_to_wheels(path: &Path, depth: usize) -> Vec<PathBuf> {
    let mut files = entries(path);
    if depth > 0 && !files.iter().any(|file| is_wheel(file)) {
        for folder in subfolders(path) {
            files.extend(entries_down_to_wheels(&folder, depth - 1));
        }
    }
    files
}

fn subfolders(path: &Path) -> Vec<PathBuf> {
    children(path).into_iter().filter(|child| child.is_dir() && !is_passed_over(child)).collect()
}

/// Environments and build trees hold wheels that are no part of a release.
fn is_passed_over(path: &Path) -> bool {
    path.is_dir() && (name_of(path).starts_with('.') || is_tool_folder(path))
}

/// The wheels and sdists among the `files` that were found at `path`.
fn choose(path: &Path, mut files: Vec<PathBuf>, observer: &dyn Observer) -> Result<Vec<PathBuf>> {
    let is_ours = |name: &str| name.ends_with(SdkFormat::Zip.suffix()) || name.ends_with(DEBUG_ARCHIVE);
    let is_old = |name: &String| OLD_FORMS.iter().any(|end| name.ends_with(end)) && !is_ours(name);
    let old = files.iter().map(|file| name_of(file)).filter(is_old);
    let cure = "an sdist must be NAME-VERSION.tar.gz: build it with `whlfactory --sdist`";
    if let Some(warning) = finding("some archives are neither wheels nor sdists, and are left out", old, cure)
    {
        observer.warn(&warning);
    }
    files.retain(|file| file.exists() && (is_wheel(file) || is_sdist(file)));
    if files.is_empty() {
        return Err(Error::input(format!("there is no wheel in {}", path.display()))
            .hint("name the folder that holds the .whl files, such as dist"));
    }
    for file in files.iter().filter(|file| !file.is_dir()) {
        // This refuses a pipe or a device, which could block a read for ever.
        file_size(file)?;
    }
    Ok(files)
}

/// Each job of a release may have written the same sdist.
fn without_copies(files: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let mut kept: Vec<PathBuf> = Vec::new();
    for file in files {
        let mut is_copy = false;
        for earlier in kept.iter().filter(|earlier| earlier.file_name() == file.file_name()) {
            is_copy |= file_digest(earlier)? == file_digest(&file)?;
        }
        if !is_copy {
            kept.push(file);
        }
    }
    Ok(kept)
}

fn is_wheel(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "whl")
}

/// By its name alone. An SDK archive may lie in the same folder.
pub(super) fn is_sdist(file: &Path) -> bool {
    let name = name_of(file);
    name.ends_with(".tar.gz") && !name.ends_with(SdkFormat::TarGz.suffix())
}

/// Such as `2 wheels and 1 sdist`.
pub fn count(files: &[PathBuf]) -> String {
    let sdists = files.iter().filter(|file| is_sdist(file)).count();
    let wheels = counted(files.len() - sdists, "wheel");
    if sdists == 0 { wheels } else { format!("{wheels} and {}", counted(sdists, "sdist")) }
}

/// Names the wheel that an error is about. What was quoted from it must not steer or flood the terminal.
pub(super) fn about(path: &Path, mut error: Error) -> Error {
    error.message = format!("{}: {}", name_of(path), error.message);
    for text in error.details.iter_mut().chain([&mut error.message]) {
        text.truncate(text.floor_char_boundary(LONGEST_LINE));
        *text = text.replace(char::is_control, "?");
    }
    error
}
