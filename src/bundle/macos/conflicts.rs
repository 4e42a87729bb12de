//! Refuses two different libraries of one name. delocate looks for a library by its name, and keeps that name.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use super::slice::Slice;
use crate::binary::is_same_build;
use crate::bundle::external::External;
use crate::bundle::folders::search_folders;
use crate::bundle::graph::two_libraries;
use crate::bundle::name;
use crate::bundle::search::{Miss, Search};
use crate::bundle::system::System;
use crate::error::{Error, Result};

pub fn refusal(library: &str, files: [&Path; 2]) -> Error {
    let files = files.map(|file| file.display().to_string());
    two_libraries(library, files, "on macOS a wheel holds one library of each name")
        .hint("give one another name, or link everything with one")
}

pub fn check(staged: &[Slice], search: &Search, system: &System, external: &External) -> Result<()> {
    let mut known = BTreeMap::new();
    let mut waiting = VecDeque::new();
    for Slice { path, file, library } in staged {
        known.insert(name::base(path).to_owned(), file.to_owned());
        let as_built = search.before_install(file).cloned();
        waiting.push_back(as_built.unwrap_or_else(|| (file.to_owned(), library.clone())));
    }
    while let Some((file, library)) = waiting.pop_front() {
        for needed in &library.needed {
            if system.provides(needed) || external.has(name::base(needed)) {
                continue;
            }
            let places = match (needed.strip_prefix("@rpath/"), needed.strip_prefix("@loader_path/")) {
                (Some(rest), _) => {
                    search_folders(&file, &library).iter().map(|folder| folder.join(rest)).collect()
                }
                (_, Some(rest)) => vec![file.with_file_name(rest)],
                _ => Vec::from_iter(Some(PathBuf::from(needed)).filter(|path| path.is_absolute())),
            };
            let Some(found) = places.iter().find_map(|place| search.accept(place, &mut Miss::default()))
            else {
                continue;
            };
            let Some(first) = known.get(&found.name) else {
                known.insert(found.name, found.file.clone());
                waiting.push_back((found.file, found.library));
                continue;
            };
            // The install changes what the build made, so a built library and its staged copy may differ.
            let is_installed =
                search.is_in_built_folder(&found.file) && staged.iter().any(|slice| slice.file == *first);
            if !is_installed && !is_same_build(first, &found.file) {
                return Err(refusal(&found.name, [first, &found.file]));
            }
        }
    }
    Ok(())
}
