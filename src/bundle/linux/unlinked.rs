//! Counts against the tag the functions of libm that a binary calls without linking libm.
//!
//! Every Python loads libm, so the call works here. But the linker has recorded no version for it, and the tag would
//! promise systems whose libm is too old to have the function.

use std::collections::{HashMap, HashSet};

use crate::binary::{self, Version};
use crate::bundle::graph::Graph;
use crate::bundle::name;
use crate::error::Result;

const LIBM: &str = "libm.so.6";

/// Gives each such call the version in which libm first had the function.
pub fn add_versions(graph: &mut Graph) -> Result<()> {
    let imports = graph.nodes.iter().flat_map(|node| &node.library.imports);
    let unversioned = imports.filter(|import| import.version.is_none() && !import.weak);
    let unversioned = HashSet::<String>::from_iter(unversioned.map(|import| import.name.clone()));
    let Ok(libm) = graph.search.named(LIBM, &[]) else { return Ok(()) };
    let mut exports = binary::versioned_exports(&libm.file)?;
    exports.retain(|export| unversioned.contains(&export.name) && export.version != "GLIBC_PRIVATE");
    if exports.is_empty() {
        return Ok(());
    }
    // The oldest version of a function comes last, and so stays in the map.
    exports.sort_by_cached_key(|export| {
        std::cmp::Reverse(name::numbers(export.version.trim_start_matches("GLIBC_")))
    });
    let mut first_versions: HashMap<_, _> =
        exports.into_iter().map(|export| (export.name, export.version)).collect();

    // The wheel may have a mathematics library of its own.
    let mut called = Vec::from_iter(unversioned.iter().map(String::as_str));
    called.retain(|name| first_versions.contains_key(*name));
    for node in &graph.nodes {
        for own in binary::exports(&node.source, &called)? {
            first_versions.remove(&own);
        }
    }
    for library in graph.nodes.iter_mut().map(|node| &mut node.library) {
        for import in library.imports.iter_mut().filter(|import| import.version.is_none() && !import.weak) {
            let Some(first) = first_versions.get(&import.name) else { continue };
            import.version = Some(first.clone());
            let version = Version { library: LIBM.to_owned(), name: first.clone() };
            if !library.versions.contains(&version) {
                library.versions.push(version);
            }
        }
    }
    Ok(())
}
