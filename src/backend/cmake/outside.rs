//! What a build takes from beyond the project's snapshot, other than the files in the ledger.
//!
//! Configuring, links and custom commands run again in a resumed build. So these matter only to whether there must be one.

use std::path::Path;

use super::words::{expanded_words, files_in};
use super::{CmakeBuild, named, rules};
use crate::fingerprint::{Inputs, Reading, is_tool_output};
use crate::ninja::{Edge, EdgeId, Graph, Kind};
use crate::system::files::normalize;

/// The files from outside the tree that CMake read.
pub fn lists_read(cell: &CmakeBuild, graph: &Graph) -> Inputs {
    let mut lists = Inputs::default();
    let read = graph.edges.iter().filter(|edge| edge.kind == Kind::Regenerate).flat_map(Edge::reads);
    for path in read.map(|file| graph.path(file)).filter(|path| !path.starts_with(&cell.tree.root)) {
        lists.add_file(path, if cell.owns(path) { Reading::Small } else { Reading::Never });
    }
    lists
}

/// Adds what the commands name, what a glob would pick up, and what CMake installs.
pub fn add_to(inputs: &mut Inputs, cell: &CmakeBuild, graph: &Graph, needed: &[EdgeId]) {
    for edge in needed.iter().map(|edge| &graph.edges[*edge]) {
        if edge.kind == Kind::Link || !edge.joined_commands().is_empty() {
            let words = expanded_words(edge, graph);
            let libraries =
                named::libraries(&words).into_iter().map(|file| normalize(&graph.folder.join(file)));
            let files = files_in(&words, &graph.folder).into_iter().chain(libraries);
            files
                .filter(|file| cell.is_outside(file))
                .for_each(|file| inputs.add_file(&file, Reading::Never));
        }
    }
    let compiles = needed.iter().filter(|edge| graph.is_compile(**edge));
    let beside = compiles.filter_map(|edge| Some((graph.source(*edge).parent()?.to_owned(), false)));
    for (folder, is_deep) in std::collections::BTreeSet::from_iter(beside.chain(rules::globbed_folders(cell)))
    {
        let is_searched = |path: &Path| path == folder || is_deep && path.is_dir() && !is_tool_output(path);
        inputs.add_all_under(&folder, |path| is_searched(path) && cell.is_outside(path));
    }
    for path in rules::installed_paths(cell) {
        inputs.add_all_under(&path, |path| cell.is_outside(path));
    }
}
