//! The folders of kernels that some of AMD's libraries read from beside themselves.

use std::path::Path;

use walkdir::WalkDir;

use super::graph::Node;
use super::name;
use super::settings::Settings;
use crate::contents::{Contents, Entry};
use crate::error::{Error, Result};
use crate::system::files::slashed;

/// Where in the wheel the data of the library at `path` is, with a slash at its end.
pub fn folder_of(node: &Node, path: &str) -> Option<String> {
    Some(name::sibling(path, node.family?.data.as_ref()?) + "/")
}

/// Adds the kernels of a library that is bundled at `path`, for the wheel's architectures.
pub fn add(contents: &mut Contents, node: &Node, path: &str, settings: &Settings) -> Result<()> {
    let Some((place, data)) = folder_of(node, path).zip(node.family.and_then(|it| it.data.as_ref())) else {
        return Ok(());
    };
    let (folder, mut is_found) = (node.source.with_file_name(data), false);
    for file in
        WalkDir::new(&folder).follow_links(true).into_iter().flatten().filter(|it| it.file_type().is_file())
    {
        let inside = file.path().strip_prefix(&folder).unwrap_or(Path::new(""));
        if !inside.iter().any(|part| part == "library") {
            continue;
        }
        is_found = true;
        if !settings.is_for_other_gpu(&slashed(inside)) {
            let entry = Entry { executable: false, ..Entry::file(file.path(), "runtime libraries")? };
            contents.replace(&format!("{place}{}", slashed(inside)), entry)?;
        }
    }
    if is_found {
        return Ok(());
    }
    Err(Error::step(format!("cannot find the kernels that {} reads at run time", node.names[0]))
        .detail(format!("looked in {}", folder.join("library").display()))
        .hint(format!("install the whole library, or leave it to users with `runtime.external: [{data}]`")))
}
