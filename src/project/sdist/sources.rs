//! Which of a project's files are for the public, and so go in an sdist that whlfactory itself makes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::regex;

use crate::error::{Error, Result};
use crate::fingerprint::is_tool_output;
use crate::project::Project;
use crate::project::recipe::FILE_NAME;
use crate::system::files::{INDEX_LOCK, name_of, real, repository_of};
use crate::system::process::Process;

/// What git tracks, or outside git all that is neither hidden, ignored nor built; and the files that the recipe names.
/// Links are followed. `own_paths` are the files and folders that whlfactory writes.
pub fn source_files(project: &Project, own_paths: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let mut files = public_files(&project.source, own_paths, &[])?;
    files.extend(named_files(project));
    Ok(files)
}

/// The files that git tracks under a folder, or `None` if the folder is no part of a repository.
pub fn tracked_files(folder: &Path) -> Result<Option<BTreeSet<PathBuf>>> {
    let Some(top) = repository_of(folder) else { return Ok(None) };
    let git = Process::new("git").args(["ls-files", "-z", "--recurse-submodules"]).current_dir(folder);
    let listed = git.output().map_err(|error| {
        let error = error.context("git cannot say which files belong in the sdist").into_input();
        error.hint("install git; in a container, set its safe.directory")
    })?;
    // A checkout that merely surrounds the folder has no say.
    if listed.is_empty() && top != folder {
        return Ok(None);
    }
    Ok(Some(listed.split_terminator('\0').map(|file| folder.join(file)).collect()))
}

/// Whether a file or folder is one that a build or a tool leaves in a project.
pub fn is_leftover(path: &Path) -> bool {
    let holds = |name: &str| path.join(name).exists();
    let built_name = regex!(
        r"(?x) ^(__pycache__|_skbuild|CMakeFiles|CMakeCache\.txt)$ | \.egg-info$
             | ^(lib|temp|bdist)\.(linux|macosx|win) | \.(cpython-3|cp3|pypy3)[\w-]*\.(so|pyd)$"
    );
    let is_build_folder = holds("meson-private") || holds("CMakeCache.txt") && !holds("CMakeLists.txt");
    built_name.is_match(&name_of(path)) || is_build_folder || holds(INDEX_LOCK) || is_tool_output(path)
}

/// `entered` are the real folders whose links have led to `folder`, which is a real path too.
fn public_files(folder: &Path, own_paths: &[PathBuf], entered: &[&Path]) -> Result<BTreeSet<PathBuf>> {
    let entered = [entered, &[folder]].concat();
    let candidates = match tracked_files(folder)? {
        Some(tracked) => tracked,
        None => visible_files(folder, own_paths)?,
    };
    let mut files = BTreeSet::new();
    for path in &candidates {
        // A link may lead nowhere, and a tracked file may have been deleted.
        let Ok(target) = real(path) else { continue };
        if !path.is_symlink() {
            if path.is_file() {
                files.insert(path.clone());
            }
        } else if target.is_file() {
            if is_public(&target)? {
                files.insert(path.clone());
            }
        } else if target.is_dir() {
            if path.starts_with(&target) || entered.contains(&&*target) {
                return Err(Error::input(format!("the link {} leads in a circle", path.display()))
                    .hint("remove it, or have git ignore it"));
            }
            for file in public_files(&target, own_paths, &entered)? {
                if !file.starts_with(folder) || candidates.contains(&file) {
                    files.insert(path.join(file.strip_prefix(&target).expect("it is in that folder")));
                }
            }
        }
    }
    Ok(files)
}

/// Whether the file that a link leads to may be published.
fn is_public(file: &Path) -> Result<bool> {
    Ok(match tracked_files(file.parent().unwrap_or(file))? {
        Some(tracked) => tracked.contains(file),
        None => !file.iter().rev().take(2).any(|name| name.to_string_lossy().starts_with('.')),
    })
}

/// The files and links of a folder outside git.
fn visible_files(folder: &Path, own_paths: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let own_paths = own_paths.to_vec();
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).git_ignore(true).require_git(false);
    // The walker's own filter for hidden files would yield to a `!` in .gitignore.
    walk.filter_entry(move |entry| {
        let path = entry.path();
        !name_of(path).starts_with('.') && !own_paths.iter().any(|own| own == path) && !is_leftover(path)
    });
    let mut files = BTreeSet::new();
    for entry in walk.build() {
        let entry = entry.map_err(|error| {
            let error = Error::input("cannot list the files of the sdist").detail(error.to_string());
            error.hint("remove that file, or name it in .gitignore")
        })?;
        if entry.file_type().is_some_and(|kind| !kind.is_dir()) {
            files.insert(entry.into_path());
        }
    }
    Ok(files)
}

/// The project's settings, and each single file that a `stage` rule puts in a wheel, where it is public anyway.
fn named_files(project: &Project) -> Vec<PathBuf> {
    let recipe = &project.file.recipe;
    let mut files = vec![project.source.join(FILE_NAME), project.source.join("pyproject.toml")];
    let flavours = recipe.named_flavours();
    let rules_of_flavours = flavours.iter().flat_map(|(_, flavour)| flavour.stage.items());
    for text in recipe.stage.items().iter().chain(rules_of_flavours).filter_map(|rule| rule.from.as_ref()) {
        // A path in `${build}` has no value here, and is no source.
        files.extend(project.placeholders.path(text).ok());
    }
    files.retain(|file| file.starts_with(&project.source) && file.is_file());
    files
}
