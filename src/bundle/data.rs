//! The folders of kernels that some of AMD's libraries read from beside themselves.

use std::path::{Path, PathBuf};

use super::family::Family;
use super::graph::Node;
use super::name;
use super::settings::LibrarySettings;
use crate::contents::{Contents, Entry};
use crate::error::{Error, Result};
use crate::system::files::slashed;
use crate::system::walk::Walk;

/// Where messages say that a bundled library or its data comes from.
pub const ORIGIN: &str = "runtime libraries";

/// Where in the wheel the data of the library at `path` is, with a slash at its end.
pub fn folder_of(node: &Node, path: &str) -> Option<String> {
    Some(name::sibling(path, node.family?.data.as_ref()?) + "/")
}

/// The kernels of a `library` of this family: each one's path from the library's folder, and its file.
pub fn kernels(library: &Path, family: &Family) -> Vec<(String, PathBuf)> {
    let (Some(data), Some(folder)) = (&family.data, library.parent()) else { return Vec::new() };
    let mut kernels = Vec::new();
    for file in Walk::new(library.with_file_name(data)).follow_links().files() {
        if let Ok(inside) = file.strip_prefix(folder)
            && inside.iter().any(|part| part == "library")
        {
            kernels.push((slashed(inside), file));
        }
    }
    kernels
}

/// Adds the kernels of a library that is bundled at `path`, for the wheel's architectures.
pub fn add(contents: &mut Contents, node: &Node, path: &str, settings: &LibrarySettings) -> Result<()> {
    let Some(family @ Family { data: Some(data), .. }) = node.family else { return Ok(()) };
    let kernels = kernels(&node.source, family);
    if kernels.is_empty() {
        return Err(Error::step(format!("cannot find the kernels that {} reads at run time", node.names[0]))
            .detail(format!("looked in {}", node.source.with_file_name(data).join("library").display()))
            .hint(format!(
                "install the whole library, or leave it to users with `runtime.external: [{data}]`"
            )));
    }
    for (inside, file) in kernels.iter().filter(|(inside, _)| !settings.is_for_other_gpu(inside)) {
        let entry = Entry { executable: false, ..Entry::file(file, ORIGIN)? };
        contents.replace(&name::sibling(path, inside), entry)?;
    }
    Ok(())
}
